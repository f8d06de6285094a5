#!lua flags=allow-oom
-- Takes a buyer's name out of a sale, and puts their units under an alias. It is safe to run twice.
-- args     buyer, alias, held: the units of their orders, digests: each order's key, by its ID
local sale, buyer = read_sale('draw_closes_ms'), args.buyer
local load_until_ms = tonumber(redis.call('HGET', state_key, 'load_until_ms')) or 0
local may_have_read_the_name = next(args.digests) and now_ms() < load_until_ms
if may_have_read_the_name or awaits_conversion() then return 'missing' end

local record = read_record(buyer)
local first = parse_line(record.first)
if first and args.digests[first.order_id] then record.first = '' end
for order_id, digest in pairs(args.digests) do
  redis.call('HDEL', records, key_field(buyer, digest), order_field(buyer, order_id),
    failure_field(buyer, order_id))
end
if record.held > 0 and args.held > 0 and redis.call('HEXISTS', records, args.alias) == 0 then
  add_to_buyer(args.alias, 0, args.held)
  record.held = record.held - args.held
end
if record.held > 0 then  -- What is left over belongs to a purchase that was made just now.
  record.placed = 1
  write_record(buyer, record)
else
  redis.call('HDEL', records, buyer)
end

local place = redis.call('ZRANK', line, buyer)
if place then give_up_place(buyer, place, sale and now_ms() < sale.draw_closes_ms) end
redis.call('HDEL', leaves, buyer)
for _, route in ipairs({'buy', 'room', 'ticket', 'challenge'}) do
  for turn = 0, 1 do redis.call('HDEL', prefix .. 'rates:' .. route .. ':' .. turn, buyer) end
end
