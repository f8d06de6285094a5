#!lua flags=allow-oom
-- Closes a sale for loading, and frees what an earlier load left. Its claims and its room stay.
-- args     token, lease_ms, take_over: even from a load that is still running
-- Returns  the number of queued batches, or -1 if another load has the sale
local now = now_ms()
local taken_until_ms = tonumber(redis.call('HGET', state_key, 'load_until_ms')) or 0
if now < taken_until_ms and not args.take_over then return -1 end
redis.call('HDEL', state_key, 'loaded')
redis.call('UNLINK', records, prefix .. 'winners')
redis.call('HSET', records, INTACT, 0)
redis.call('HSET', state_key, 'load', args.token .. 0, 'load_until_ms', now + args.lease_ms)
-- Older formats have a hash under this name. Every script of theirs fails on a string, before it
-- has changed anything, so a process that knows only those formats cannot sell the same units.
redis.call('SET', prefix .. 'state', 'See state:3.')
return redis.call('XLEN', prefix .. 'batches')
