#!lua flags=allow-oom
-- Takes a buyer's name out of a sale, and puts their orders under an alias. Safe to run twice.
-- args     buyer, alias, held: the units of their orders, orders: {{order ID, key's field}, ...}
local sale, buyer = read_sale('draw_closes_ms'), args.buyer
local loading_until_ms = tonumber(redis.call('HGET', state_key, 'loading_until_ms')) or 0
if args.orders[1] and now_ms() < loading_until_ms then return 'missing' end  -- It has read the name.

for _, order in ipairs(args.orders) do
  redis.call('HDEL', prefix .. 'keys', order[2])
  local result = redis.call('HGET', prefix .. 'results', order[1])
  if result then
    redis.call('HSET', prefix .. 'results', order[1], string.match(result, '%S+ ') .. args.alias)
  end
end

-- What is left over belongs to a purchase that was made just now.
local units = tonumber(redis.call('HGET', prefix .. 'buyers', buyer))
if units and args.held > 0 and redis.call('HSETNX', prefix .. 'buyers', args.alias, args.held) == 1 then
  units = redis.call('HINCRBY', prefix .. 'buyers', buyer, -args.held)
end
if units and units <= 0 then redis.call('HDEL', prefix .. 'buyers', buyer) end
redis.call('HDEL', prefix .. 'holds', buyer)
redis.call('HDEL', leaves, buyer)

local place = redis.call('ZRANK', line, buyer)
if place then give_up_place(buyer, place, sale and now_ms() < sale.draw_closes_ms) end
for _, route in ipairs({'buy', 'room', 'ticket', 'challenge'}) do
  for turn = 0, 1 do redis.call('HDEL', prefix .. 'rates:' .. route .. ':' .. turn, buyer) end
end
