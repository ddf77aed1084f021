#!lua flags=allow-oom
-- Returns the bell's id, and three lists: entry ids, delivery counts and bodies. Each is joined
-- into one string, which a client reads many times faster. Returns nil if the turn is another's.

local sink, me, role, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local limit, room = tonumber(ARGV[5]), tonumber(ARGV[6])
local ids, counts, bodies = {}, {}, {}

local function take(entry_id, count, body)
  local i = #ids + 1
  ids[i], counts[i], bodies[i], room = entry_id, count, body, room - #body
end

if role == 'holding' and call('HGET', key('sink', sink), 'holder') ~= me then return nil end

for _, claim in ipairs(pending_for(sink, RETURNED, limit)) do
  if room <= 0 then break end
  assign(sink, claim[1], me, claim[4])
  take(claim[1], claim[4], body_at(claim[1]) or '')
end
while #ids < limit and room > 0 do
  local count = math.min(limit - #ids, 50)
  local reply = call('XREADGROUP', 'GROUP', sink, me, 'COUNT', count, 'STREAMS', EVENTS, '>')
  if not reply then break end
  for _, entry in ipairs(reply[1][2]) do take(entry[1], '1', body_of(entry)) end
end

if ids[1] then call('ZADD', key('leases', sink), now() + lease, me) end
local join = table.concat
return {last_id(key('bell')), join(ids, ' '), join(counts, ' '), join(bodies, '\n')}
