#!lua flags=allow-oom
-- ARGV: the sink; each verdict's state, detail and entry ids. An entry's first verdict counts.

local sink, time, sent = ARGV[1], now(), 0
local fates = {}

for i = 2, #ARGV, 3 do
  local state = ARGV[i]
  local fate = string.format('%s %d ', state, time) .. ARGV[i + 1]
  for entry_id in words(ARGV[i + 2]) do
    if call('XACK', WORK, sink, entry_id) == 1 then
      fates[#fates + 1], fates[#fates + 2] = entry_id, fate
      if state == 'sent' then
        sent = sent + 1
      elseif state == 'dead' then
        local stored, sequence = parts(entry_id)
        call('ZADD', key('dead', sink), stored * 1000 + math.min(sequence, 999), entry_id)
      end
    end
  end
end
if fates[1] then call('HSET', key('fates', sink), unpack(fates)) end
if sent > 0 then
  call('HINCRBY', key('sink', sink), 'sent', sent)
  call('HSET', key('sink', sink), 'last_sent', time)
end
