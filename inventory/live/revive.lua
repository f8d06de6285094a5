#!lua flags=allow-oom
-- Takes units for an expired order that was paid after all. A sold-out lease does not matter, since
-- the order's key is in every filter.
-- args     head, link, buyer, variant, quantity, cursor: the ledger's last movement
-- Returns  'sold', 'limit', 'campaign' or 'waiters' if that stops it, or else '', and the chain's position
-- include prelude: read_sale, args, close_sale, now_ms, follow_slots, released_units
-- include turns: room_is_whole, read_lanes, count_waiting, read_frontier
-- include counts: left_of, add_left
-- include campaign: campaign_allowance
-- include chain: chain_at, position_of, add_locked_link
-- include records: records_are_intact, read_record, add_to_buyer
local sale = read_sale('left', 'cursor')
local chain = sale and sale.cursor == args.cursor and chain_at(args.head)
if not chain then return 'missing' end
if not (records_are_intact() and room_is_whole()) then return close_sale() end

local function is_promised_to_the_room(now)
  local lanes, seated = read_lanes(), 0
  for _, lane in ipairs(lanes) do
    seated = seated + redis.call('ZCOUNT', lane.turns, now, '+inf') + redis.call('ZCOUNT', lane.offers, now, '+inf')
  end
  return count_waiting(read_frontier(), lanes) > 0 or sale.left - args.quantity < seated * sale.limit
end

local now = now_ms()
if read_record(args.buyer).held + args.quantity > sale.limit then return {'limit', position_of(chain)} end
if campaign_allowance(sale, args.buyer) < args.quantity then return {'campaign', position_of(chain)} end
follow_slots(sale, now)
if math.min(left_of(args.variant), released_units(sale)) < args.quantity then return {'sold', position_of(chain)} end
if now < sale.ends_ms and is_promised_to_the_room(now) then return {'waiters', position_of(chain)} end
add_locked_link(chain)
add_left(args.variant, -args.quantity)
add_to_buyer(args.buyer, args.quantity)
return {'', position_of(chain)}
