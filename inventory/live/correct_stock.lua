#!lua flags=allow-oom
-- Sets the counter from PostgreSQL's figures, less what is still queued. The caller holds the
-- sale's row lock, and has acknowledged the settled claims and applied the ledger.
-- args     unsold, cursor, settled, lease_ms
-- Returns  the units added, or taken away if negative
local sale = read_sale('left', 'queued', 'cursor', 'settled')
if not sale or sale.cursor ~= args.cursor or sale.settled ~= args.settled then return 'missing' end
local left = math.max(0, args.unsold - sale.queued)
if left ~= sale.left then set_left(sale.left, left) end
if sale.left <= 0 and left > 0 then
  -- This Redis may have forgotten a lease that a process still holds.
  local ready_ms = now_ms() + args.lease_ms
  redis.call('HSET', state_key, 'ready_ms', ready_ms, 'reopened_ms', ready_ms)
end
return left - sale.left
