#!lua flags=allow-oom
-- ARGV: the sink; then a problem's cause, since, retry_at and pause, or nothing if it is over.

local sink, cause, since, retry_at, pause = unpack(ARGV)
local record = key('sink', sink)
if not cause then
  call('HDEL', record, 'cause', 'since', 'retry_at', 'resume')
elseif call('HEXISTS', key('sinks'), sink) == 1 then
  call('HSET', record, 'cause', cause, 'retry_at', retry_at, 'resume', now() + pause)
  call('HSETNX', record, 'since', since)
end
