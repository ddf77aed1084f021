#!lua flags=no-writes
-- The events of these entries: of the first megabyte's worth, and at least one.

local bodies, room = {}, 1000000
for entry_id in words(ARGV[1]) do
  local body = body_at(entry_id)
  bodies[#bodies + 1], room = body, room - #body
  if room <= 0 then break end
end
return bodies
