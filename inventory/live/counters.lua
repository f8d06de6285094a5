#!lua flags=no-writes
-- One consistent view of a sale's counters, for the sweep, the audit and the console.
-- args     head: how many claims to include
-- Returns  {the figures as JSON, those claims}
local sale = read_sale('left', 'queued', 'claims', 'cursor', 'settled', 'revision',
  'filter_capacity', 'variants', 'max_holds', 'revived')
if not sale then return 'missing' end
sale.revived = sale.revived or 0
sale.keys_intact = redis.call('EXISTS', public_sale_key) == 1
  and redis.call('XLEN', prefix .. 'claims') == sale.claims
local hashes = {'keys', 'buyers', 'results'}
if (sale.max_holds or 0) > 0 then hashes[4] = 'holds' end  -- Release 0.1 loaded sales without it.
for _, name in ipairs(hashes) do
  sale.keys_intact = sale.keys_intact and redis.call('HEXISTS', prefix .. name, INTACT) == 1
end
sale.filter_complete = redis.call('GETBIT', prefix .. 'filter', COMPLETE) == 1
sale.winners = redis.call('HLEN', prefix .. 'keys') - 1
sale.waiting = count_waiting(read_frontier())
sale.by_variant = {}
for variant = 0, (sale.variants or 1) - 1 do
  sale.by_variant[variant + 1] = {left = count_of('left', variant), queued = count_of('queued', variant)}
end
local head = redis.call('XRANGE', prefix .. 'claims', '-', '+', 'COUNT', math.max(1, args.head))
sale.backlog_age_ms = head[1] and math.max(0, now_ms() - string.match(head[1][1], '%d+')) or 0
return {cjson.encode(sale), head}
