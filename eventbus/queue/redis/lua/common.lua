-- This goes before every other script.
--
-- Each key starts with `{PREFIX}:v1:`, so all share the hash slot of KEYS[1].
--
--   events        stream  id, event (JSON)
--   work          stream  n (a count with no gaps), under the same entry ids; a group per sink.
--                         Claims carry no body, so a worker fetches each once for all its sinks.
--   ids           hash    event id -> entry id
--   bell          stream  one entry, replaced whenever there may be something to claim
--   meta          hash    appended, bytes, expired, overflowed, cap, open_until
--   sessions      hash    session id -> summary
--   active        zset    session id, by the time of its summary
--   sinks         hash    sink -> type
--   retired       set     sinks
--   sink:SINK     hash    joined, sent, last_sent, holder; cause, since, retry_at, resume, reporter
--   leases:SINK   zset    consumer, by the end of its lease
--   fates:SINK    hash    entry id -> "state time detail"
--   dead:SINK     zset    entry ids, in the stream's order
--   state:SINK    hash    the sink's own
--
--   unread ─claim─► pending for a consumer ─settle─► acknowledged, with a fate
--                     ▲ claim    │ left, or lease ended (suspect)      │
--                     │          ▼                                     │
--                   pending for RETURNED ◄────────── requeue ──────────┘
--
-- A pending entry's delivery count is 1 + 2 * attempts, plus 1 if it is suspect.

local call = redis.call
local EVENTS, RETURNED, ALL = KEYS[1], 'returned', 2147483647

local function key(name, sink)
  return EVENTS:sub(1, -#'events' - 1) .. name .. (sink and ':' .. sink or '')
end

local WORK = key('work')

-- Milliseconds on the server's clock, the only one that all workers share.
local function now()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function words(text)
  return text:gmatch('%S+')
end

local function as_map(flat)
  local map = {}
  for i = 1, #flat, 2 do map[flat[i]] = flat[i + 1] end
  return map
end

local function parts(entry_id)
  local time, sequence = entry_id:match('(%d+)-(%d+)')
  return tonumber(time), tonumber(sequence)
end

local function is_after(entry_id, other)
  local time, sequence = parts(entry_id)
  local other_time, other_sequence = parts(other)
  return time > other_time or (time == other_time and sequence > other_sequence)
end

-- An entry's JSON and event id, or two empty strings. Bodies are read one at a time, because
-- Redis 8 keeps the buffer of the largest reply that a script has had.
local function body_at(entry_id)
  local entry = call('XRANGE', EVENTS, entry_id, entry_id)[1]
  if entry then return entry[2][4], entry[2][2] end
  return '', ''
end

local function last_id(stream)
  local entry = call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
  return entry and entry[1] or '0-0'
end

local function ring()
  call('XADD', key('bell'), 'MAXLEN', 1, '*', 'ring', 1)
end

-- Sink -> the last entry that its group has read.
local function positions()
  local found = {}
  if call('EXISTS', WORK) == 1 then
    for _, flat in ipairs(call('XINFO', 'GROUPS', WORK)) do
      local group = as_map(flat)
      found[group.name] = group['last-delivered-id']
    end
  end
  return found
end

-- Each is {entry id, consumer, idle time, delivery count}.
local function pending_for(sink, consumer, limit)
  return call('XPENDING', WORK, sink, '-', '+', limit or ALL, consumer)
end

local function pending_at(sink, entry_id)
  return call('XPENDING', WORK, sink, entry_id, entry_id, 1)[1]
end

local function assign(sink, entry_id, consumer, count)
  call('XCLAIM', WORK, sink, consumer, 0, entry_id, 'RETRYCOUNT', count, 'FORCE', 'JUSTID')
end

local function forget_problem(sink)
  call('HDEL', key('sink', sink), 'cause', 'since', 'retry_at', 'resume', 'reporter')
end

-- Return a consumer's claims to the pool, and forget it.
local function dismiss(sink, consumer, suspect)
  local claims = pending_for(sink, consumer)
  for _, claim in ipairs(claims) do
    assign(sink, claim[1], RETURNED, claim[4] + (suspect and claim[4] % 2 or 0))
  end
  if claims[1] then ring() end
  call('XGROUP', 'DELCONSUMER', WORK, sink, consumer)
  call('ZREM', key('leases', sink), consumer)
  -- Those that share the sink would never take back a problem that was not theirs.
  local holder, reporter = unpack(call('HMGET', key('sink', sink), 'holder', 'reporter'))
  if reporter == consumer and not holder and call('EXISTS', key('leases', sink)) == 1 then
    forget_problem(sink)
  end
end
