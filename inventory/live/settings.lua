#!lua flags=allow-oom
-- Stores the settings of sales that share a chain, all or none. Nobody is answered by them until the
-- caller's transaction has committed.
-- args     head, link, settings: {fields, public} for each sale's ID
-- Returns  for how many ms a flag may still say that a sale is closed; and the chain's position
-- keys: state
-- include prelude: now_ms, args, turn_to_sale, read_sale, write_settings, state_key
-- include chain: chain_at, add_locked_link, position_of
local sales, now, flags_last_ms = {}, now_ms(), 0
for sale_id in pairs(args.settings) do
  turn_to_sale(sale_id)
  sales[sale_id] = read_sale('closed_ms')
  if not sales[sale_id] then return 'missing' end
end
local chain = chain_at(args.head)
if not chain then return 'missing' end
add_locked_link(chain)
for sale_id, sale in pairs(sales) do
  turn_to_sale(sale_id)
  write_settings(args.settings[sale_id])
  if sale.paused == 1 or now >= sale.ends_ms then redis.call('HSET', state_key, 'reopened_ms', now) end
  flags_last_ms = math.max(flags_last_ms, (sale.closed_ms or 0) - now)
end
return {flags_last_ms, position_of(chain)}
