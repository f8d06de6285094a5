#!lua flags=allow-oom
-- This script records a heartbeat, and forgets the processes that have stopped. A full Redis would
-- refuse plain commands, and running processes would then look missing.
-- KEYS[1]  A sorted set of the processes, by the time of their last heartbeat
-- ARGV     the process as JSON; its clock, in seconds; how long a heartbeat lasts
local time, process = redis.call('TIME'), cjson.decode(ARGV[1])
local now = time[1] + time[2] / 1000000
process.ahead_s = math.floor(ARGV[2] - now + 0.5)
redis.call('ZADD', KEYS[1], now + ARGV[3], cjson.encode(process))
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
