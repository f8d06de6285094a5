#!lua flags=allow-oom
-- Removes batches whose claims PostgreSQL has committed. Deleting a batch is the guard that makes a
-- second run do nothing. An order costs nothing here: it is one whose batch is no later than `acked`.
-- args     batches: claims.py's _Ack; history_seconds
local sale = read_sale('claims', 'batches', 'settled', 'acked')
if not sale then return 'missing' end
local ordered, dequeued, is_in_doubt = 0, {}, false

local function record_failure(failure)
  local claim, first = failure.claim, failure.first
  redis.call('HSET', records, failure_field(claim.buyer, claim.order_id), failure.code)
  if first then  -- Redis had forgotten this key's first order, which a retry must get.
    local record, text = read_record(claim.buyer), wanted_text(first.quantity, first.variant, first.reference)
    remember(claim.buyer, record, table.concat({first.digest, first.order_id, text, '0-0'}, ' '))
    write_record(claim.buyer, record)
  end
  if failure.code == 'rejected' then
    -- PostgreSQL has no order for this claim, so no movement of the ledger will give its units back.
    sale.settled = sale.settled - 1
    add_left(claim.variant, claim.quantity)
    add_to_buyer(claim.buyer, -1, -claim.quantity)
  end
end

for _, batch in ipairs(args.batches) do
  if delete_batch(batch) then
    sale.claims, sale.settled = sale.claims - batch.claims, sale.settled + batch.claims
    sale.batches, ordered = sale.batches - 1, ordered + batch.claims - #batch.failures
    if is_later(batch.stream_id, sale.acked) then sale.acked = batch.stream_id end
    for variant, units in pairs(batch.units) do dequeued[variant] = (dequeued[variant] or 0) + units end
    for _, failure in ipairs(batch.failures) do record_failure(failure) end
    is_in_doubt = is_in_doubt or batch.is_unreadable
  end
end
redis.call('HSET', state_key,
  'claims', sale.claims, 'batches', sale.batches, 'settled', sale.settled, 'acked', sale.acked)
for variant, units in pairs(dequeued) do add_count('queued', tonumber(variant), -units) end
if ordered > 0 then count_traffic({ordered = ordered}) end
-- Nobody can say whose units an unreadable claim took. A rebuild counts them all again.
if is_in_doubt then redis.call('HDEL', state_key, 'loaded') end
