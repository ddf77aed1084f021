#!lua flags=allow-oom

local sink = ARGV[1]
if positions()[sink] then
  call('XGROUP', 'DESTROY', WORK, sink)
  call('SADD', key('retired'), sink)
end
call('HDEL', key('sinks'), sink)
for name in words('sink leases fates dead state') do call('UNLINK', key(name, sink)) end
