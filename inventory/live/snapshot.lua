#!lua flags=no-writes
-- Returns  {units on sale, Redis's time in ms, the PublicSale as JSON}
local sale, public_sale = read_sale('left', LEASED_UNTIL, 'ready_ms'), redis.call('GET', public_sale_key)
local now = now_ms()
if not (sale and public_sale) or now < sale.ready_ms then return 'missing' end
return {on_sale(sale, now), now, public_sale}
