#!lua flags=allow-oom
-- Marks claims as done once PostgreSQL has committed them. Deleting the claim is the guard that
-- makes a second run do nothing.
-- args     verdicts: {{stream_id, order_id, buyer, quantity, variant, state, has_row, first}, ...}
--          For a duplicate, `first` is its key's field and the order that it must point back to:
--          {field, order ID, quantity, variant, reference}. Otherwise it is empty.
--          history_seconds
local sale = read_sale('claims', 'settled')
if not sale then return 'missing' end
local results, ordered, dequeued = {}, 0, {}
for _, verdict in ipairs(args.verdicts) do
  local stream_id, order_id, buyer, quantity, variant, state, has_row, first = unpack(verdict)
  if delete_claim(stream_id, order_id) then
    sale.claims, dequeued[variant] = sale.claims - 1, (dequeued[variant] or 0) + quantity
    results[#results + 1] = order_id
    results[#results + 1] = state .. ' ' .. buyer
    if state == 'ordered' then ordered = ordered + 1 end
    if first[1] then
      redis.call('HSET', prefix .. 'keys', first[1], first[2] .. ' ' .. purchase_text(unpack(first, 3)))
    end
    if has_row then
      sale.settled = sale.settled + 1
    elseif quantity > 0 then
      -- PostgreSQL holds nothing of this claim, so no ledger movement will give its units back.
      add_left(variant, quantity)
      add_to_buyer(buyer, -1, -quantity)
    end
  end
end
if #results > 0 then
  redis.call('HSET', prefix .. 'results', unpack(results))
  redis.call('HSET', state_key, 'claims', sale.claims, 'settled', sale.settled)
  for variant, units in pairs(dequeued) do add_count('queued', variant, -units) end
  count_traffic({ordered = ordered})
end
