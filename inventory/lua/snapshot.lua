#!lua flags=no-writes
-- Returns  {units on sale, Redis's time in ms, the sale's card}
local sale, card = read_sale('left', 'lease_ms', 'ready_ms'), redis.call('GET', prefix .. 'card')
local now = now_ms()
if not (sale and card) or now < sale.ready_ms then return 'missing' end
return {on_sale(sale, now), now, card}
