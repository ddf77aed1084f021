#!lua flags=allow-oom
-- ARGV: the sink; then a problem's cause, since and retry_at, or nothing if it is over.

local sink, cause, since, retry_at = unpack(ARGV)
local record = key('sink', sink)
if not cause then
  call('HDEL', record, 'cause', 'since', 'retry_at')
elseif call('HEXISTS', key('sinks'), sink) == 1 then
  call('HSET', record, 'cause', cause, 'retry_at', retry_at)
  call('HSETNX', record, 'since', since)
end
