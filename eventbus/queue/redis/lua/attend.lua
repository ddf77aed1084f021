#!lua flags=allow-oom
-- A consumer's heartbeat. Returns 1 if it may claim.
-- Its role is "sharing", or for an exclusive sink "waiting" and then "holding".

local sink, me, role, lease, held = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local may_dismiss, interval = ARGV[6] == '1', tonumber(ARGV[7])
local time, leases = now(), key('leases', sink)

-- The reply to a claim can get lost. Whatever the consumer does not know of goes back.
local known, strays = {}, false
for entry_id in words(held) do known[entry_id] = true end
for _, claim in ipairs(pending_for(sink, me)) do
  if not known[claim[1]] then
    assign(sink, claim[1], RETURNED, claim[4])
    strays = true
  end
end
if strays then ring() end

call('ZADD', leases, time + lease, me)
if may_dismiss then
  call('ZREMRANGEBYSCORE', leases, '-inf', time)
  for _, flat in ipairs(call('XINFO', 'CONSUMERS', WORK, sink)) do
    local consumer = as_map(flat).name
    if consumer ~= RETURNED and not call('ZSCORE', leases, consumer) then
      dismiss(sink, consumer, true)
    end
  end
end

local holder, last_sent, resume =
  unpack(call('HMGET', key('sink', sink), 'holder', 'last_sent', 'resume'))
if role == 'sharing' or holder == me then return 1 end
if role == 'holding' or (holder and call('ZSCORE', leases, holder)) then return 0 end
-- The next holder keeps the rate, and sits out the pause that the last one was in.
if math.abs(time - (last_sent or 0)) < interval or time < tonumber(resume or 0) then return 0 end
call('HSET', key('sink', sink), 'holder', me)
return 1
