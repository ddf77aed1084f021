#!lua flags=allow-oom
-- ARGV: the sink; then a problem's cause, since, retry_at, pause and consumer, unless it is over.

local sink, cause, since, retry_at, pause, reporter = unpack(ARGV)
local record = key('sink', sink)
if not cause then
  forget_problem(sink)
elseif call('HEXISTS', key('sinks'), sink) == 1 then
  call('HSET', record, 'cause', cause, 'retry_at', retry_at, 'resume', now() + pause)
  call('HSET', record, 'reporter', reporter)
  call('HSETNX', record, 'since', since)
end
