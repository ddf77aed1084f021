#!lua flags=allow-oom
-- A sink must be able to note what it has sent, or a full server would never drain.

local sink, name, value = unpack(ARGV)
call('HSET', key('state', sink), name, value)
