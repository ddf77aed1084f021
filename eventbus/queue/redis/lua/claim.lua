#!lua flags=allow-oom
-- Returns the bell's id, entry ids and delivery counts, or nil if the turn is another's.
-- The lists are joined, which a client reads many times faster.

local sink, me, role, lease, limit = ARGV[1], ARGV[2], ARGV[3], ARGV[4], tonumber(ARGV[5])
local ids, counts = {}, {}

if role == 'holding' and call('HGET', key('sink', sink), 'holder') ~= me then return nil end

for i, claim in ipairs(pending_for(sink, RETURNED, limit)) do
  assign(sink, claim[1], me, claim[4])
  ids[i], counts[i] = claim[1], claim[4]
end
local unread = #ids < limit
  and call('XREADGROUP', 'GROUP', sink, me, 'COUNT', limit - #ids, 'STREAMS', WORK, '>')
for _, entry in ipairs(unread and unread[1][2] or {}) do
  ids[#ids + 1], counts[#counts + 1] = entry[1], '1'
end

if ids[1] then call('ZADD', key('leases', sink), now() + lease, me) end
return {last_id(key('bell')), table.concat(ids, ' '), table.concat(counts, ' ')}
