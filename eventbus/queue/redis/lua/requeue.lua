#!lua flags=allow-oom
-- ARGV: the sink, then event ids. Returns how many were not owed already.

local sink, moved = ARGV[1], 0
local position = positions()[sink]
for i = 2, position and #ARGV or 0 do
  local entry_id = call('HGET', key('ids'), ARGV[i])
  if entry_id and not is_after(entry_id, position) and not pending_at(sink, entry_id) then
    assign(sink, entry_id, RETURNED, 1)
    call('HDEL', key('fates', sink), entry_id)
    call('ZREM', key('dead', sink), entry_id)
    moved = moved + 1
  end
end
if moved > 0 then ring() end
return moved
