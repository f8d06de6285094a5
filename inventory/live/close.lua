#!lua flags=allow-oom
-- Makes a sale count as missing, so that it sells nothing. All its keys stay.
-- Returns  1 if Redis has anything of it
redis.call('HDEL', state_key, 'loaded')
return math.min(1, redis.call('EXISTS', state_key, prefix .. 'state'))
