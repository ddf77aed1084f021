#!lua flags=no-writes
-- For each sink: its name, where the event stands, its fate, its delivery count and the problem.

local entry_id, rows = call('HGET', key('ids'), ARGV[1]), {}

for sink, position in pairs(entry_id and positions() or {}) do
  local joined, cause = unpack(call('HMGET', key('sink', sink), 'joined', 'cause'))
  local claim, place = pending_at(sink, entry_id), 'passed'
  if claim and claim[2] ~= RETURNED then
    place = 'held'
  elseif claim or is_after(entry_id, position) then
    place = 'waiting'
  elseif joined and not is_after(entry_id, joined) then
    place = 'earlier'
  end
  local fate = call('HGET', key('fates', sink), entry_id)
  rows[#rows + 1] = {sink, place, fate or '', claim and claim[4] or 1, cause or ''}
end
return rows
