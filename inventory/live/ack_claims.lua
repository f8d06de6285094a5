#!lua flags=allow-oom
-- Marks claims as done once PostgreSQL has committed them. Deleting the claim is the guard that
-- makes a second run do nothing.
-- args     verdicts: {{stream_id, order_id, buyer, quantity, state, has_row, field, first}, ...}
--          `first` is what the key `field` must point back to, when the claim was a duplicate.
--          history_seconds
local sale = read_sale('left', 'claims', 'queued', 'settled')
if not sale then return 'missing' end
local results, ordered, left = {}, 0, sale.left
for _, verdict in ipairs(args.verdicts) do
  local stream_id, order_id, buyer, quantity, state, has_row, field, first = unpack(verdict)
  if delete_claim(stream_id, order_id) then
    sale.claims, sale.queued = sale.claims - 1, sale.queued - quantity
    results[#results + 1] = order_id
    results[#results + 1] = state .. ' ' .. buyer
    if state == 'ordered' then ordered = ordered + 1 end
    if first ~= '' then redis.call('HSET', prefix .. 'keys', field, first) end
    if has_row then
      sale.settled = sale.settled + 1
    else
      -- PostgreSQL holds nothing of this claim, so no ledger movement will give its units back.
      left = left + quantity
      redis.call('HINCRBY', prefix .. 'buyers', buyer, string.format('%d', -quantity))
    end
  end
end
if #results > 0 then
  redis.call('HSET', prefix .. 'results', unpack(results))
  redis.call('HSET', state_key, 'claims', sale.claims, 'queued', sale.queued,
    'settled', sale.settled)
  set_left(sale.left, left)
  count_traffic({ordered = ordered})
end
