#!lua
-- Builds a sale from nothing but its stream, in numbered steps. Until the last, the sale counts as
-- missing. A step that is repeated, or whose Redis lost the steps before it, is refused.
-- args     token, step (from 0), and either
--          rows: {{order_id, buyer, field, quantity, state, units held}, ...}
--          or, to finish, settings, unsold, cursor, settled, claims, queued, wait_ms
if args.step == 0 then
  redis.call('HDEL', state_key, 'live')
  redis.call('UNLINK', prefix .. 'keys', prefix .. 'buyers', prefix .. 'results', prefix .. 'filter')
  for _, name in ipairs({'keys', 'buyers', 'results'}) do
    redis.call('HSET', prefix .. name, INTACT, 0)
  end
elseif redis.call('HGET', state_key, 'loading') ~= args.token .. args.step then
  return 'missing'
end
redis.call('HSET', state_key, 'loading', args.token .. (args.step + 1))

for _, row in ipairs(args.rows or {}) do
  local order_id, buyer, field, quantity, state, held = unpack(row)
  redis.call('HSET', prefix .. 'keys', field, order_id .. ' ' .. quantity)
  redis.call('HSET', prefix .. 'results', order_id, state .. ' ' .. buyer)
  if held > 0 then redis.call('HINCRBY', prefix .. 'buyers', buyer, held) end
end

if args.settings then
  local now = now_ms()
  write_settings(args.settings)
  -- Starting from the time, a round is never one that tickets from before a loss carry.
  redis.call('HSETNX', state_key, 'round', now)
  local before = tonumber(redis.call('HGET', state_key, 'left')) or 0
  set_left(before, math.max(0, args.unsold - args.queued))
  redis.call('HSET', state_key,
    'cursor', args.cursor, 'settled', args.settled, 'claims', args.claims, 'queued', args.queued,
    'ready_ms', now + args.wait_ms, 'reopened_ms', now + args.wait_ms, LEASED_UNTIL, 0, NEXT_TRIGGER, 0,
    'filter_bits', 8, 'filter_capacity', 0, 'filter_build', 'none', 'live', 1)
end
