#!lua flags=no-writes
-- A page of a sink's dead letters, the newest first: each one's rank, fate and event.

local sink, first, last = unpack(ARGV)
local found, rows = call('ZRANGE', key('dead', sink), first, last, 'REV', 'WITHSCORES'), {}
for i = 1, #found, 2 do
  local fate = call('HGET', key('fates', sink), found[i])
  rows[#rows + 1] = {found[i + 1], fate, (body_at(found[i]))}
end
return rows
