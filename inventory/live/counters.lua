#!lua flags=no-writes
-- Gives one consistent view of a sale's counters, for the sweep, the audit and the console.
-- args     head: PostgreSQL's, or false; lease_ms
-- Returns  state.py's Counters as JSON, and the chain's position
-- keys: card, winners
-- include prelude: read_sale, args, prefix, now_ms
-- include turns: room_is_whole, count_waiting, read_frontier, read_lanes
-- include counts: left_of
-- include waits: overlong_waits
-- include chain: read_chain, has_link, position_of
-- include records: records_are_intact
local sale = read_sale('left', 'accepted', 'settled', 'winners_bytes', 'cursor', 'revision')
if not sale then return 'missing' end
local chain = read_chain()
sale.committed, sale.has_head = chain.committed, has_link(chain, args.head)
sale.keys_intact = redis.call('EXISTS', prefix .. 'card') == 1
  and records_are_intact()
  and redis.call('STRLEN', prefix .. 'winners') == sale.winners_bytes
  and room_is_whole()
sale.waiting = count_waiting(read_frontier(), read_lanes())
sale.left_by_variant = {}
for variant = 0, sale.variants - 1 do sale.left_by_variant[variant + 1] = left_of(variant) end
sale.waits_too_long = #overlong_waits(sale, now_ms()) > 0
return {cjson.encode(sale), position_of(chain)}
