#!lua flags=allow-oom
-- Frees the keys of a load that cannot finish, unless another load has taken over.
-- args     token, pause_ms: how long nobody should try again
local loading = redis.call('HGET', state_key, 'loading') or ''
if read_sale() or string.sub(loading, 1, #args.token) ~= args.token then return end
unlink_loaded_keys()
redis.call('HSET', state_key, 'loading', '', 'loading_until_ms', now_ms() + args.pause_ms)
