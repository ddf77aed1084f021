#!lua flags=allow-oom
-- Delete a page of entries that are too old or over the cap, unless a sink has yet to settle them
-- or has them as dead letters. Returns the entry id to go on after, or nil when it is done.

local after, cutoff, cap = ARGV[1], now() - ARGV[2], tonumber(ARGV[3])
local sinks, read_by_all = positions(), nil
for _, position in pairs(sinks) do
  if not read_by_all or is_after(read_by_all, position) then read_by_all = position end
end
if not read_by_all then return nil end -- before the first worker, everything is owed

local function is_needed(entry_id)
  for sink in pairs(sinks) do
    if pending_at(sink, entry_id) or call('ZSCORE', key('dead', sink), entry_id) then
      return true
    end
  end
end

local bytes, last = tonumber(call('HGET', key('meta'), 'bytes')) or 0, nil
for _, entry in ipairs(call('XRANGE', WORK, '(' .. after, read_by_all, 'COUNT', 100)) do
  last = entry[1]
  if bytes <= cap and parts(last) > cutoff then return nil end
  if not is_needed(last) then
    local body, id = body_at(last)
    call('XDEL', EVENTS, last)
    call('XDEL', WORK, last)
    for sink in pairs(sinks) do call('HDEL', key('fates', sink), last) end
    call('HDEL', key('ids'), id)
    bytes = call('HINCRBY', key('meta'), 'bytes', 0 - #body)
    call('HINCRBY', key('meta'), 'expired', 1)
  end
end
return last
