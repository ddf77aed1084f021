#!lua flags=allow-oom

local sink, me = ARGV[1], ARGV[2]
dismiss(sink, me, false)
