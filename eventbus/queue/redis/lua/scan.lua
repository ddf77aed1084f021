#!lua flags=no-writes
-- ARGV: XRANGE or XREVRANGE, its two ends, a count; exact text; then lower-case fragments.
-- Returns the last entry id that it looked at, and the events that hold all those.

local function holds_all(body)
  if not body:find(ARGV[5], 1, true) then return false end
  local lowered = ARGV[6] and body:lower()
  for i = 6, #ARGV do
    if not lowered:find(ARGV[i], 1, true) then return false end
  end
  return true
end

local found, last, room = {}, false, 1000000
for _, entry in ipairs(call(ARGV[1], WORK, ARGV[2], ARGV[3], 'COUNT', ARGV[4])) do
  if room <= 0 then break end
  local body = body_at(entry[1])
  if holds_all(body) then found[#found + 1], room = body, room - #body end
  last = entry[1]
end
return {last, found}
