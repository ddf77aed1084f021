#!lua flags=allow-oom
-- ARGV: 1 if these sinks were enrolled before; each one's name and type.
-- A new sink starts at now. The bus's first sinks, and those that Redis has forgotten, start at
-- the beginning: whatever is there was meant for them.

local MINUTE, DAY = 60000, 86400000
local known, again = positions(), ARGV[1] == '1'
local first = call('EXISTS', key('sinks'), key('retired')) == 0
local open_until = tonumber(call('HGET', key('meta'), 'open_until')) or 0
local from_start = again or first or now() < open_until

-- Other workers may have other sinks, and cannot know whether Redis has forgotten those.
local function stay_open(span)
  call('HSET', key('meta'), 'open_until', string.format('%d', now() + span))
end

if first and call('XLEN', WORK) > 0 then stay_open(MINUTE) end

for i = 2, #ARGV, 2 do
  local sink = ARGV[i]
  if not known[sink] then
    local was_retired = call('SREM', key('retired'), sink) == 1
    local start = from_start and not was_retired and '0-0' or last_id(WORK)
    call('XGROUP', 'CREATE', WORK, sink, start, 'MKSTREAM')
    call('HSET', key('sink', sink), 'joined', start)
    if again and not was_retired then stay_open(DAY) end
  end
  if not (known[sink] and again) then
    call('HSET', key('sinks'), sink, ARGV[i + 1])
  end
end
