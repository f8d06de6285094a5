#!lua flags=allow-oom
-- Closes a sale for loading, and frees what an earlier load left. Its claims and room stay.
-- args     token, lease_ms, take_over: even from a load that is still running
-- Returns  the number of claims, or -1 if another load holds the sale
local now = now_ms()
local held_until_ms = tonumber(redis.call('HGET', state_key, 'loading_until_ms')) or 0
if now < held_until_ms and not args.take_over then return -1 end
redis.call('HDEL', state_key, 'live')
unlink_loaded_keys()
for _, name in ipairs({'keys', 'buyers', 'holds', 'results'}) do
  redis.call('HSET', prefix .. name, INTACT, 0)
end
redis.call('HSET', state_key, 'loading', args.token .. 0, 'loading_until_ms', now + args.lease_ms)
return redis.call('XLEN', prefix .. 'claims')
