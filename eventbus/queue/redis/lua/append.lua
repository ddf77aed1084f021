#!lua
-- The only script that a full server refuses. So does a bus that holds `ceiling` bytes and twice
-- its cap, since nothing else limits a server that has no `maxmemory`.
-- ARGV: the ceiling; the number of events; each one's id and JSON; each session's id, time and JSON.

local ceiling, last = tonumber(ARGV[1]), 2 + 2 * ARGV[2]
local meta = call('HMGET', key('meta'), 'appended', 'bytes', 'cap')
local number, stored, cap = tonumber(meta[1] or 0), tonumber(meta[2] or 0), tonumber(meta[3] or 0)
if stored >= math.max(ceiling, 2 * cap) then return redis.error_reply('FULL bus') end

local ids, added, bytes = key('ids'), false, 0

for i = 3, last, 2 do
  local id, body = ARGV[i], ARGV[i + 1]
  if call('HEXISTS', ids, id) == 0 then
    number, added, bytes = number + 1, true, bytes + #body
    local entry_id = call('XADD', EVENTS, '*', 'id', id, 'event', body)
    call('XADD', WORK, entry_id, 'n', number)
    call('HSET', ids, id, entry_id)
  end
end
if not added then return end

for i = last + 1, #ARGV, 3 do
  local id, time = ARGV[i], ARGV[i + 1]
  if tonumber(time) >= (tonumber(call('ZSCORE', key('active'), id)) or 0) then
    call('ZADD', key('active'), time, id)
    call('HSET', key('sessions'), id, ARGV[i + 2])
  end
end
call('HSET', key('meta'), 'appended', number)
call('HINCRBY', key('meta'), 'bytes', bytes)
ring()
