#!lua flags=no-writes
-- Returns the processes whose heartbeat still lasts, the most recent last. See heartbeat.lua.
return redis.call('ZRANGE', KEYS[1], redis.call('TIME')[1], '+inf', 'BYSCORE')
