#!lua flags=allow-oom
-- Forget a page of the sessions that are too old or too many, and note the cap for `status`.
-- Returns how many went.

local active, cutoff, most = key('active'), (now() - ARGV[1]) * 1000, ARGV[2]
call('HSET', key('meta'), 'cap', ARGV[3])
local excess = math.max(call('ZCARD', active) - most, call('ZCOUNT', active, '-inf', cutoff))
if excess == 0 then return 0 end
local ids = call('ZRANGE', active, 0, math.min(excess, 500) - 1)
call('HDEL', key('sessions'), unpack(ids))
return call('ZREM', active, unpack(ids))
