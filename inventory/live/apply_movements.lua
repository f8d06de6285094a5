#!lua flags=allow-oom
-- Applies ledger movements, and only the next one each time. A repeat does nothing.
-- args     movements: {{number, units, buyer, allowance}, ...}
-- Returns  the number of the last one applied
local sale = read_sale('left', 'cursor')
if not sale then return 'missing' end
local left, cursor = sale.left, sale.cursor
for _, movement in ipairs(args.movements) do
  local number, units, buyer, allowance = unpack(movement)
  if number == cursor + 1 then
    left, cursor = left + units, number
    if allowance > 0 then redis.call('HINCRBY', prefix .. 'buyers', buyer, -allowance) end
  end
end
if cursor > sale.cursor then
  redis.call('HSET', state_key, 'cursor', cursor)
  set_left(sale.left, left)
end
return cursor
