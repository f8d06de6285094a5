#!lua flags=allow-oom
-- Takes units for an expired order that was paid after all. The caller has locked the sale's row.
-- `revived` counts these here and in PostgreSQL, so if the commit fails the sale is rebuilt, and a
-- repeat takes nothing. A sold-out lease does not matter: the order's key is in every filter.
-- args     buyer, variant, quantity, revived and cursor: as PostgreSQL has them
-- Returns  1 if it took them
local sale = read_sale('left', 'limit', 'ends_ms', 'cursor', 'revived')
if not sale or sale.cursor ~= args.cursor or sale.revived ~= args.revived then return 'missing' end
local held, now = read_record(args.buyer).held, now_ms()
if count_of('left', args.variant) < args.quantity or held + args.quantity > sale.limit then return 0 end
if now < sale.ends_ms then
  local lanes, seated = read_lanes(), 0
  for _, lane in ipairs(lanes) do
    seated = seated + redis.call('ZCOUNT', lane.turns, now, '+inf') + redis.call('ZCOUNT', lane.offers, now, '+inf')
  end
  local waiting = count_waiting(read_frontier(), lanes)
  if waiting > 0 or sale.left - args.quantity < seated * sale.limit then return 0 end
end
add_left(args.variant, -args.quantity)
add_to_buyer(args.buyer, 0, args.quantity)
redis.call('HINCRBY', state_key, 'revived', 1)
return 1
