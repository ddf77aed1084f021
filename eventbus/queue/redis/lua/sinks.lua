#!lua flags=no-writes
-- For each sink: its record as JSON, and the event that has waited longest.

local appended = tonumber(call('HGET', key('meta'), 'appended')) or 0
local rows = {}

for sink, position in pairs(positions()) do
  local record = as_map(call('HGETALL', key('sink', sink)))
  local pending, first_pending = unpack(call('XPENDING', WORK, sink))
  local unread = call('XRANGE', WORK, '(' .. position, '+', 'COUNT', 1)[1]
  record.name, record.type = sink, call('HGET', key('sinks'), sink) or ''
  record.backlog = pending + (unread and appended + 1 - unread[2][2] or 0)
  record.dead = call('ZCARD', key('dead', sink))
  record.workers = call('ZCOUNT', key('leases', sink), now(), '+inf')
  local oldest = first_pending or unread and unread[1]
  rows[#rows + 1] = {cjson.encode(record), oldest and body_at(oldest) or ''}
end
return rows
