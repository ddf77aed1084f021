#!lua flags=allow-oom
-- After a claim: acknowledge what is not for the sink, and return what it has no room for.

local sink, me, passed, surplus = unpack(ARGV)
for entry_id in words(passed) do call('XACK', WORK, sink, entry_id) end
for entry_id in words(surplus) do
  local claim = pending_at(sink, entry_id)
  if claim and claim[2] == me then assign(sink, entry_id, RETURNED, claim[4]) end
end
if surplus ~= '' then ring() end
