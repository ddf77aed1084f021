#!lua flags=allow-oom
-- ARGV: the sink, then event ids. Returns how many were dead letters.

local sink, discarded = ARGV[1], 0
local fates, start = key('fates', sink), string.format('cancelled %d discarded: ', now())
for i = 2, #ARGV do
  local entry_id = call('HGET', key('ids'), ARGV[i])
  if entry_id and call('ZREM', key('dead', sink), entry_id) == 1 then
    call('HSET', fates, entry_id, start .. call('HGET', fates, entry_id):match('%d+ (.*)'))
    discarded = discarded + 1
  end
end
return discarded
