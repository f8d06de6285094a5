#!lua
-- One numbered step of a load. Until the last, the sale counts as missing. A step that is repeated,
-- or whose Redis lost the steps before it, is refused.
-- args     token, step (from 0), lease_ms, and either
--          rows: {{order_id, buyer, field, quantity, variant, reference, state, units held}, ...}, or
--          settled_claims: {{stream ID, order ID}, ...} to delete, or, to finish,
--          settings, unsold and queued for each variant, cursor, settled, revived, claims,
--          wait_ms, filter_bits, filter_capacity, and the filter itself as ARGV[2]
if redis.call('HGET', state_key, 'loading') ~= args.token .. args.step then return 'missing' end
local now = now_ms()
redis.call('HSET', state_key, 'loading', args.token .. (args.step + 1),
  'loading_until_ms', now + args.lease_ms)

for _, row in ipairs(args.rows or {}) do
  local order_id, buyer, field, quantity, variant, reference, state, held = unpack(row)
  -- A failed purchase never takes a key from one that counts.
  local counts = state == 'ordered' or state == 'queued'
  if counts or redis.call('HEXISTS', prefix .. 'keys', field) == 0 then
    redis.call('HSET', prefix .. 'keys', field, order_id .. ' ' .. purchase_text(quantity, variant, reference))
  end
  redis.call('HSET', prefix .. 'results', order_id, state .. ' ' .. buyer)
  add_to_buyer(buyer, counts and 1 or 0, held)
end

for _, claim in ipairs(args.settled_claims or {}) do delete_claim(claim[1], claim[2]) end

if args.settings then
  write_settings(args.settings)
  redis.call('SET', prefix .. 'filter', ARGV[2])
  redis.call('SETBIT', prefix .. 'filter', COMPLETE, 1)
  -- Starting from the time, a round is never one that tickets from before a loss have.
  redis.call('HSETNX', state_key, 'round', now)
  set_counts('queued', args.queued)
  set_left(args.unsold)
  redis.call('HSET', state_key,
    'cursor', args.cursor, 'settled', args.settled, 'revived', args.revived, 'claims', args.claims,
    'ready_ms', now + args.wait_ms, 'reopened_ms', now + args.wait_ms, LEASED_UNTIL, 0,
    NEXT_TRIGGER, 0, 'filter_bits', args.filter_bits, 'filter_capacity', args.filter_capacity,
    'filter_build', 'b' .. args.token, 'loading_until_ms', 0, 'live', 1)
end
