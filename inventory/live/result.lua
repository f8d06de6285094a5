#!lua flags=no-writes
-- Says what became of accepted purchases.
-- args     requests: {{buyer, order_id}, ...}
-- Returns  for each, 'queued', 'ordered' or a failure's code; or nil if it is not that buyer's
local sale = read_sale('acked', 'batches')
if not sale or redis.call('HEXISTS', records, INTACT) == 0 then return 'missing' end
-- A batch that was lost must not pass for one that was settled.
if redis.call('XLEN', batches) ~= sale.batches then return 'missing' end
local results = {}
for i, request in ipairs(args.requests) do
  local buyer, order_id = request.buyer, request.order_id
  local record, failure = unpack(redis.call('HMGET', records, buyer, failure_field(buyer, order_id)))
  local purchase = purchase_by_id(buyer, parse_record(record), order_id)
  results[i] = purchase and (failure or is_later(purchase.batch, sale.acked) and 'queued' or 'ordered')
end
return results
