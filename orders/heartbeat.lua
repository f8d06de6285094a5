#!lua flags=allow-oom
-- This script records a heartbeat. A full Redis would refuse a plain SET, and running processes
-- would then look missing.
-- ARGV     seconds
redis.call('SET', KEYS[1], '1', 'EX', ARGV[1])
