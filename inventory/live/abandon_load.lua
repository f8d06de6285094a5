#!lua flags=allow-oom
-- Frees the keys of a load that cannot finish, unless another load has taken over.
-- args     token, pause_ms: for how long nobody should try again
-- keys: records, winners
-- include prelude: chain_key, read_sale, args, prefix, now_ms
-- include turns: drop_room
-- include campaign: campaign_held
local load = redis.call('HGET', chain_key, 'load') or ''
if read_sale() or string.sub(load, 1, #args.token) ~= args.token then return end
redis.call('UNLINK', prefix .. 'records', prefix .. 'winners')
drop_room()
if campaign_held then redis.call('UNLINK', campaign_held) end
redis.call('HSET', chain_key, 'load', args.token, 'load_until_ms', now_ms() + args.pause_ms)
