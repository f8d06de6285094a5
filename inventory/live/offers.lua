#!lua
-- Takes one variant's units for entries, in their order. The caller has locked the sale's row, and
-- stores the winners' orders next. They count as settled here at once. So if that commit fails, the
-- two stores differ, a repeat takes nothing, and the sale is rebuilt.
-- args     variant; kept: units that were never put on sale; unsold, settled, cursor: PostgreSQL's
--          entries: {{buyer, digest, order_id, quantity, reference, is_refused}, ...}
-- ARGV[2]  Each entry's digest, and then a mark
-- Returns  a letter for each: W if it wins, L if it may not, and - if it wants more than is left
local sale = read_sale('settled', 'cursor', 'limit', 'max_orders')
if not sale or sale.settled ~= args.settled or sale.cursor ~= args.cursor then return 'missing' end
local DIGEST_BYTES, variant = 8, args.variant
local units = math.min(args.kept + count_of('left', variant), args.unsold - count_of('queued', variant))
local verdicts, digests, taken = {}, {}, 0

for i, entry in ipairs(args.entries) do
  local buyer, digest, order_id, quantity, reference, is_refused = unpack(entry)
  local record = read_record(buyer)
  if taken + quantity > units then
    verdicts[i] = '-'
  elseif is_refused or is_past_limit(sale, record, quantity) then
    verdicts[i] = 'L'
  else
    verdicts[i], taken = 'W', taken + quantity
    record.held, record.placed = record.held + quantity, record.placed + 1
    remember(buyer, record, table.concat({digest, order_id, wanted_text(quantity, variant, reference), '0-0'}, ' '))
    write_record(buyer, record)
    digests[#digests + 1] = string.sub(ARGV[2], (i - 1) * DIGEST_BYTES + 1, i * DIGEST_BYTES)
  end
end

if taken > 0 then
  local news = table.concat(digests) .. string.sub(ARGV[2], -DIGEST_BYTES)
  redis.call('APPEND', prefix .. 'winners', news)
  redis.call('HINCRBY', state_key, 'winners_bytes', #news)
  redis.call('HINCRBY', state_key, 'settled', #digests)
  if taken > args.kept then add_left(variant, args.kept - taken) end
  count_traffic({ordered = #digests})
end
return table.concat(verdicts)
