#!lua flags=allow-oom
-- Sets the counters from PostgreSQL's figures, less what is still queued. The caller has locked
-- the sale's row, and has acknowledged the settled claims and applied the ledger.
-- args     unsold: for each variant; cursor, settled, lease_ms
-- Returns  {the units added, the units taken away}
local sale = read_sale('left', 'cursor', 'settled')
if not sale or sale.cursor ~= args.cursor or sale.settled ~= args.settled then return 'missing' end
local before, added, taken, reopened = {}, 0, 0, false
for i = 1, #args.unsold do before[i] = count_of('left', i - 1) end
for i, left in ipairs(set_left(args.unsold)) do
  added, taken = added + math.max(0, left - before[i]), taken + math.max(0, before[i] - left)
  reopened = reopened or (left > 0 and math.min(before[i], sale.left) <= 0)
end
if reopened then  -- This Redis may have forgotten a lease that a process still has.
  local ready_ms = now_ms() + args.lease_ms
  redis.call('HSET', state_key, 'ready_ms', ready_ms, 'reopened_ms', ready_ms)
end
return {added, taken}
