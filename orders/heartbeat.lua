#!lua flags=allow-oom
-- A script, so that a full Redis does not make running processes look missing.
-- ARGV     seconds
redis.call('SET', KEYS[1], '1', 'EX', ARGV[1])
