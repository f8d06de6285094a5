#!lua
-- Takes one variant's units for entries, in their order. The caller stores the winners' orders next.
-- args     head, link, variant; kept: units that were never put on sale; cursor: the ledger's last movement
--          entries: {{buyer, digest, order_id, the most units that it wants, reference}, ...}
-- ARGV[2]  Each entry's digest, and then a mark
-- Returns  the units that each entry gets, which are 0 for a buyer at their limit. The list ends
--          where the units do. And the chain's position
-- keys: state, winners
-- include prelude: read_sale, args, close_sale, prefix, state_key
-- include counts: left_of, add_left
-- include campaign: campaign_allowance, add_to_campaign
-- include chain: chain_at, add_locked_link, position_of
-- include records: records_are_intact, read_record, is_past_limit, remember, wanted_text, write_record
local sale = read_sale('cursor')
local chain = sale and sale.cursor == args.cursor and chain_at(args.head)
if not chain then return 'missing' end
if not records_are_intact() then return close_sale() end
local DIGEST_BYTES, variant = 8, args.variant
local units = args.kept + left_of(variant)
local shares, digests, taken = {}, {}, 0

for i, entry in ipairs(args.entries) do
  if taken >= units then break end
  local buyer, digest, order_id, most, reference = unpack(entry)
  local record = read_record(buyer)
  local allowed = math.max(0, math.min(sale.limit - record.held, campaign_allowance(sale, buyer)))
  local quantity = is_past_limit(sale, record, 1) and 0 or math.min(most, units - taken, allowed)
  shares[i], taken = quantity, taken + quantity
  if quantity > 0 then
    record.held, record.placed = record.held + quantity, record.placed + 1
    remember(buyer, record, table.concat({digest, order_id, wanted_text(quantity, variant, reference), 0}, ' '))
    write_record(buyer, record)
    add_to_campaign(buyer, quantity)
    digests[#digests + 1] = string.sub(ARGV[2], (i - 1) * DIGEST_BYTES + 1, i * DIGEST_BYTES)
  end
end

if taken > 0 then
  add_locked_link(chain)
  local news = table.concat(digests) .. string.sub(ARGV[2], -DIGEST_BYTES)
  redis.call('APPEND', prefix .. 'winners', news)
  redis.call('HINCRBY', state_key, 'winners_bytes', #news)
  redis.call('HINCRBY', state_key, 'accepted', #digests)
  if taken > args.kept then add_left(variant, args.kept - taken) end
end
return {shares, position_of(chain)}
