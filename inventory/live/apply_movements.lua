#!lua flags=allow-oom
-- Applies ledger movements, and only the next one each time. A repeat does nothing.
-- args     movements: {{number, variant, units, buyer, allowance, is_kept: for entries}, ...}
-- Returns  the number of the last one applied
-- keys: state
-- include prelude: read_sale, args, state_key, campaign_prefix, chain_key
-- include counts: add_left
-- include records: add_to_buyer
local sale = read_sale('cursor')
if not sale then return 'missing' end
local cursor, returned = sale.cursor, {}
for _, movement in ipairs(args.movements) do
  local number, variant, units, buyer, allowance, is_kept = unpack(movement)
  if number == cursor + 1 then
    cursor, returned[variant] = number, (returned[variant] or 0) + (is_kept and 0 or math.max(0, units))
    if allowance > 0 then add_to_buyer(buyer, -allowance) end
  end
end
if cursor > sale.cursor then
  redis.call('HSET', state_key, 'cursor', cursor)
  if campaign_prefix then redis.call('HINCRBY', chain_key, 'cursor', cursor - sale.cursor) end
  for variant, units in pairs(returned) do add_left(variant, units) end
end
return cursor
