#!lua flags=allow-oom
-- ARGV: the sink, the consumer; each claim's entry id and delivery count.

local sink, me = ARGV[1], ARGV[2]
for i = 3, #ARGV, 2 do
  local claim = pending_at(sink, ARGV[i])
  if claim and claim[2] == me then assign(sink, ARGV[i], me, ARGV[i + 1]) end
end
