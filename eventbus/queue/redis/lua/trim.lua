#!lua flags=allow-oom
-- Delete a page of entries that are too old or over the cap, unless a sink has yet to settle them.
-- Dead letters go only if ARGV[4] is 1, and never for their age.
-- Returns the entry id to go on after, or nil when it is done.

local after, cap, take_dead = ARGV[1], tonumber(ARGV[3]), ARGV[4] == '1'
local cutoff = take_dead and 0 or now() - ARGV[2]
local sinks, read_by_all = positions(), nil
for _, position in pairs(sinks) do
  if not read_by_all or is_after(read_by_all, position) then read_by_all = position end
end
if not read_by_all then return nil end -- before the first worker, everything is owed

-- What deleting the entry counts as, or nil if it must stay.
local function counter_for(entry_id)
  local counter = 'expired'
  for sink in pairs(sinks) do
    if pending_at(sink, entry_id) then return nil end
    if call('ZSCORE', key('dead', sink), entry_id) then
      if not take_dead then return nil end
      counter = 'overflowed'
    end
  end
  return counter
end

local bytes, last = tonumber(call('HGET', key('meta'), 'bytes')) or 0, nil
for _, entry in ipairs(call('XRANGE', WORK, '(' .. after, read_by_all, 'COUNT', 100)) do
  last = entry[1]
  if bytes <= cap and parts(last) > cutoff then return nil end
  local counter = counter_for(last)
  if counter then
    local body, id = body_at(last)
    call('XDEL', EVENTS, last)
    call('XDEL', WORK, last)
    for sink in pairs(sinks) do
      call('HDEL', key('fates', sink), last)
      if take_dead then call('ZREM', key('dead', sink), last) end
    end
    call('HDEL', key('ids'), id)
    bytes = call('HINCRBY', key('meta'), 'bytes', 0 - #body)
    call('HINCRBY', key('meta'), counter, 1)
  end
end
return last
