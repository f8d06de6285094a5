#!lua flags=allow-oom
-- Closes a sale for loading, and frees all that PostgreSQL is about to replace.
-- args     token, step, lease_ms; take_over: even from a load that is still running
--          joins: whether the sale is new to a campaign that is loaded, and whose chain goes on
-- Returns  1, or 0 if another load has the sale
-- keys: state, winners
-- include prelude: now_ms, args, state_key, chain_key, tail, prefix
-- include turns: drop_room, note_room_sizes
-- include campaign: campaign_held
-- include records: records, INTACT
local now, holder = now_ms(), args.joins and state_key or chain_key
local load, taken_until_ms = unpack(redis.call('HMGET', holder, 'load', 'load_until_ms'))
if args.step > 0 then
  if load ~= args.token .. args.step then return 'missing' end
elseif now < (tonumber(taken_until_ms) or 0) and not args.take_over then
  return 0
elseif not args.joins then  -- The first sale closes the chain for all.
  redis.call('HDEL', chain_key, 'loaded', 'committed', 'cursor')
  redis.call('UNLINK', tail)
  if campaign_held then
    redis.call('UNLINK', campaign_held)
    redis.call('HSET', campaign_held, '', 0)
  end
end
redis.call('HDEL', state_key, 'loaded', 'cursor')
redis.call('UNLINK', records, prefix .. 'winners')
drop_room()
note_room_sizes()
-- With a long value in it, Redis makes this a hash table at once, and not a list that each look-up must search.
redis.call('HSET', records, INTACT, string.rep('-', 100))
redis.call('HSET', state_key, 'winners_bytes', 0)
redis.call('HSET', holder, 'load', args.token .. (args.step + 1), 'load_until_ms', now + args.lease_ms)
return 1
