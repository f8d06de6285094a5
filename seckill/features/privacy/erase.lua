#!lua flags=allow-oom
-- Takes a buyer's name out of a sale, and puts their units under an alias.
-- args     head, link, buyer, alias, held: the units of their orders, digests: each order's key, by its ID
-- Returns  1 if the draw is open, so that their place has left no gap; and the chain's position
-- include prelude: read_sale, args, now_ms
-- include turns: room_is_whole, line, give_up_place, leaves, note_room_sizes
-- include campaign: add_to_campaign
-- include chain: chain_at, add_locked_link, position_of
-- include records: read_record, parse_win, records, key_field, order_field, add_to_buyer, write_record
local sale, buyer = read_sale(), args.buyer
local chain = sale and room_is_whole() and chain_at(args.head)
if not chain then return 'missing' end
add_locked_link(chain)

local record = read_record(buyer)
local first = parse_win(record.first)
if first and args.digests[first.order_id] then record.first = '' end
for order_id, digest in pairs(args.digests) do
  redis.call('HDEL', records, key_field(buyer, digest), order_field(buyer, order_id))
end
if record.held > 0 and args.held > 0 then
  add_to_buyer(args.alias, args.held)
  add_to_campaign(buyer, -args.held)
  record.held = record.held - args.held
end
if record.held > 0 then  -- What is left over belongs to a purchase that was made just now.
  record.placed = 1
  write_record(buyer, record)
else
  redis.call('HDEL', records, buyer)
end

local place, draw_is_open = redis.call('ZRANK', line, buyer), now_ms() < sale.draw_closes_ms
if place then give_up_place(buyer, place, draw_is_open) end
redis.call('HDEL', leaves, buyer)
note_room_sizes()
return {draw_is_open and 1 or 0, position_of(chain)}
