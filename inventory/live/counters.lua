#!lua flags=no-writes
-- Gives one consistent view of a sale's counters, for the sweep, the audit and the console.
-- args     head_bytes: how much of the stream to include; lease_ms
-- Returns  {state.py's Counters as JSON, those entries}
local sale = read_sale('left', 'queued', 'claims', 'batches', 'winners_bytes', 'cursor', 'settled',
  'revived', 'revision', 'variants')
if not sale then return 'missing' end
sale.keys_intact = redis.call('EXISTS', prefix .. 'card') == 1
  and redis.call('XLEN', batches) == sale.batches
  and redis.call('HEXISTS', records, INTACT) == 1
  and redis.call('STRLEN', prefix .. 'winners') == sale.winners_bytes
sale.waiting = count_waiting(read_frontier(), read_lanes())
sale.by_variant = {}
for variant = 0, (sale.variants or 1) - 1 do
  sale.by_variant[variant + 1] = {left = count_of('left', variant), queued = count_of('queued', variant)}
end
local oldest = redis.call('XRANGE', batches, '-', '+', 'COUNT', 1)[1]
-- A stream's IDs never go back, so they may be ahead of the clock. Such a claim counts as old.
sale.backlog_age_ms = oldest and math.abs(now_ms() - string.match(oldest[1], '%d+')) or 0
sale.waits_too_long = #overlong_waits(now_ms()) > 0
return {cjson.encode(sale), (read_page(args.head_bytes))}
