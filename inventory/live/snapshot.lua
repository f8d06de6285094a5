#!lua flags=no-writes
-- Reads what buyers may know of a sale.
-- Returns  {the units on sale of each variant, Redis's time in ms, the PublicSale as JSON}
-- keys: card
-- include prelude: read_sale, LEASED_UNTIL, prefix, now_ms
-- include counts: variant_on_sale
local sale = read_sale(LEASED_UNTIL, 'ready_ms')
local public_sale, now = redis.call('GET', prefix .. 'card'), now_ms()
if not (sale and public_sale) or now < sale.ready_ms then return 'missing' end
local remaining = {}
for variant = 0, sale.variants - 1 do
  remaining[variant + 1] = variant_on_sale(sale, variant, now)
end
return {remaining, now, public_sale}
