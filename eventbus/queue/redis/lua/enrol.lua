#!lua flags=allow-oom
-- ARGV: 1 if these sinks were enrolled before; each one's name and type.
-- A new sink starts at now. The bus's first sinks, and those that Redis has forgotten, start at
-- the beginning: whatever is there was meant for them.

local from_start = ARGV[1] == '1' or call('EXISTS', key('sinks'), key('retired')) == 0
local known = positions()

for i = 2, #ARGV, 2 do
  local sink = ARGV[i]
  if not known[sink] then
    local was_retired = call('SREM', key('retired'), sink) == 1
    local start = from_start and not was_retired and '0-0' or last_id(WORK)
    call('XGROUP', 'CREATE', WORK, sink, start, 'MKSTREAM')
    call('HSET', key('sink', sink), 'joined', start)
  end
  if not known[sink] or ARGV[1] ~= '1' then
    call('HSET', key('sinks'), sink, ARGV[i + 1])
  end
end
