#!lua
-- Decides a batch of purchases, for one sale or for several of a campaign. The winners' units, keys and
-- link are written in this one call, so no unit is ever gone without its claim. If it runs twice, it
-- replays the first run's winners.
-- args     For each request, since a table for each would cost more than its decision:
--            buyers; identities, each "DIGEST ORDER"; and kinds, which index `wanted`.
--          wanted: each {eligibility, ticket, quantity, sku, reference, price, currency} that the batch has
--          sales: for each sale's ID, the numbers of its requests
--          head, link, rate, max_backlog, and what lib/leases.lua reads
-- ARGV[2]  Each request's digest, and then a mark. The start of each request's claim follows, from ARGV[3]
-- Returns  The fields of reserve.py's _Decisions, and the chain's position
-- keys: state, card
-- include prelude: args, now_ms, LEASED_UNTIL, prefix, close_sale, eligibility_refusal, follow_slots, read_sale_by,
--   closed_reason, state_key, on_sale, campaign_prefix, turn_to_sale
-- include turns: has_turn, has_named_none, count_promised, name_room_keys, turns_over_by, read_frontier,
--   end_turn_with_a_purchase
-- include counts: variant_on_sale
-- include attempts: counted_as, attempts_of
-- include leases: grant_leases
-- include campaign: read_campaign_counts, write_campaign_counts
-- include winners: spell, record_winners
-- include chain: confirm, close_chain, add_link, position_of
-- include records: parse_record, is_past_limit, purchase_by_key, INTACT, records, name_records
local chain = confirm(args.head)
if not chain then return close_chain() end
local buyers, identities, kinds, wanted, now = args.buyers, args.identities, args.kinds, args.wanted, now_ms()
local held = read_campaign_counts(buyers)  -- The units that each buyer holds in the campaign, if there is one.
if held == false then return close_chain() end
local NEWCOMER = parse_record()
local FIELDS = {'loaded', 'terms', 'skus', 'left', 'accepted', 'settled', 'winners_bytes', LEASED_UNTIL, 'ready_ms',
  'closed_ms', 'closed_as'}
local answers, parts, leases = {}, {}, {}
local returning, win_before = {}, {}  -- The wins of those who have bought before, and each one's predecessor.

local attempts

-- These are about the sale whose turn it is.
local sale, card, closed, skus, turns_over_ms
local left  -- The units on sale, of each variant that this batch asks for.
local released  -- The units that the sale's slot has still to give.
local turns_used  -- For each variant, the turns of those who named it that this batch has ended.
local winners, won, last_win  -- The last has each buyer's last win in this batch.
local room_in_the_journal

-- A price can change until the sale opens, which may be after its buyer last looked.
local function price_refusal(kind)
  if kind.price == '' and not kind.currency[1] then return nil end
  card = card or cjson.decode(redis.call('GET', prefix .. 'card') or 'false')
  if not card then return close_sale() end
  local is_changed = kind.currency[1] ~= nil
  for _, spelling in ipairs(kind.currency) do is_changed = is_changed and spelling ~= string.upper(card.fields.currency) end
  for _, variant in ipairs(kind.price ~= '' and card.variants or {}) do
    if variant[1] == kind.variant and tonumber(variant[2].price) ~= tonumber(kind.price) then is_changed = true end
  end
  return is_changed and 'price_changed'
end

-- What is the same for all who want the same thing is worked out once for each sale.
local function prepare(kind, sale_id)
  -- The only variant needs no SKU. If it has none itself, whatever was sent is ignored.
  kind.variant = (not skus or (kind.sku == '' and sale.variants == 1)) and 0 or skus[kind.sku]
  kind.sale_id, kind.ineligible = sale_id, eligibility_refusal(sale, kind.eligibility)
  kind.refused = closed or (sale.entry == 'raffle' and 'raffle') or (not kind.variant and 'unknown_sku')
    or (sale.entry ~= 'open' and kind.ticket ~= 'good' and kind.ticket) or price_refusal(kind)
  if kind.spelled_for ~= (kind.variant or false) then spell(kind, now) end
  if not kind.refused and not left[kind.variant] then
    left[kind.variant] = sale.variants > 1 and variant_on_sale(sale, kind.variant, now) or released
  end
end

-- Says why this buyer cannot have the units.
local function refusal(buyer, record, kind)
  if kind.refused then return kind.refused end
  local units = left[kind.variant]
  if units > released then units = released end
  if is_past_limit(sale, record, kind.quantity) then return 'limit_reached' end
  if held and sale.campaign_limit > 0 and held[buyer] + kind.quantity > sale.campaign_limit then
    return 'campaign_limit_reached'
  end
  if units == 0 then return 'sold_out' end
  if turns_over_ms and not has_turn(buyer, kind.variant, turns_over_ms) then return 'ticket_invalid' end
  if turns_over_ms and has_named_none(buyer) then  -- Others' turns at this variant keep their units.
    units = units - sale.limit * math.max(0, count_promised(kind.variant, turns_over_ms) - (turns_used[kind.variant] or 0))
    if units <= 0 then return 'sold_out' end
  end
  if units < kind.quantity then return 'not_enough_stock' end
  if won >= room_in_the_journal then return 'unavailable' end
end

-- A buyer who has won before may be retrying. If not, their earlier wins count against the limit.
local function answer_again(i, buyer, kind, stored)
  local record, digest = parse_record(stored), string.match(identities[i], '%S+')
  local earlier, win = purchase_by_key(buyer, record, digest), last_win[buyer]
  local first_ms = tonumber(string.match(record.first, '(%d+)$')) or (win and now)
  while win do
    local its = wanted[kinds[win]]
    local its_digest, order_id = string.match(identities[win], '(%S+) (%S+)')
    if its_digest == digest then earlier = {order_id = order_id, wanted = its.text} end
    record.held, record.placed, win = record.held + its.quantity, record.placed + 1, win_before[win]
  end
  if earlier then
    return earlier.wanted == kind.text and 'replayed ' .. earlier.order_id or 'idempotency_key_reused'
  end
  return kind.ineligible or attempts.count(i, first_ms) or refusal(buyer, record, kind)
end

-- A first attempt that wins is not counted against the rate, because the record tells its time.
local function answer_newcomer(i, buyer, kind)
  if kind.ineligible then return kind.ineligible end
  local refused = refusal(buyer, NEWCOMER, kind)
  if refused then return attempts.count(i) or refused end
  if attempts.has_any(i) then return attempts.count(i) end
end

local function take(i, buyer, kind)
  left[kind.variant], released = left[kind.variant] - kind.quantity, released - kind.quantity
  if held then held[buyer] = held[buyer] + kind.quantity end
  if turns_over_ms and not (last_win[buyer] or has_named_none(buyer)) then
    turns_used[kind.variant] = (turns_used[kind.variant] or 0) + 1
  end
  won = won + 1
  winners[won], last_win[buyer] = i, i
end

-- Sales with the same terms take turns in one table.
local known_terms = {}
local function decode_terms(text)
  if not known_terms[text] then
    known_terms[text] = cjson.decode(text)
    follow_slots(known_terms[text], now)
  end
  return known_terms[text]
end

-- Returns the record of each of these requests' buyers, or nil if the sale cannot sell.
local function open_sale(rows)
  sale = read_sale_by(decode_terms, FIELDS)
  if not sale then return nil end
  local names = {}
  for n = 1, #rows do names[n] = buyers[rows[n]] end
  names[#rows + 1] = INTACT
  local stored = redis.call('HMGET', records, unpack(names))
  if not stored[#names] then
    close_sale()
    return nil
  end
  closed, skus = closed_reason(sale, now), sale.skus ~= '' and cjson.decode(sale.skus)
  if sale.entry == 'queue' then
    name_room_keys()
    sale.reopened_ms = tonumber(redis.call('HGET', state_key, 'reopened_ms'))
  end
  turns_over_ms = sale.entry == 'queue' and turns_over_by(sale, read_frontier(), now)
  left, released, turns_used = {}, on_sale(sale, now), turns_over_ms and {}
  winners, won, last_win, card = {}, 0, {}, nil
  room_in_the_journal = args.max_backlog - sale.accepted + sale.settled
  return stored
end

local function decide(sale_id, rows, stored)
  for n = 1, #rows do
    local i = rows[n]
    local buyer, kind = buyers[i], wanted[kinds[i]]
    if kind.sale_id ~= sale_id then prepare(kind, sale_id) end
    local is_returning = stored[n] or last_win[buyer]
    answers[i] = (is_returning and answer_again or answer_newcomer)(i, buyer, kind, stored[n])
    if not answers[i] then
      if is_returning then returning[i], win_before[i] = true, last_win[buyer] end
      take(i, buyer, kind)
    end
  end
  if won > 0 then
    parts[#parts + 1] = record_winners(sale, winners, returning)
    if turns_over_ms then
      for buyer, i in pairs(last_win) do end_turn_with_a_purchase(buyer, wanted[kinds[i]].variant) end
    end
  end
  leases[#leases + 1] = grant_leases(sale_id, sale, now, closed, skus, left)
end

local counted = campaign_prefix and {} or buyers  -- The names under which the requests count against the rate.
for sale_id, rows in pairs(campaign_prefix and args.sales or {}) do
  for n = 1, #rows do counted[rows[n]] = counted_as(sale_id, buyers[rows[n]]) end
end
attempts = attempts_of('buy', counted, now)

for sale_id, rows in pairs(args.sales) do
  turn_to_sale(sale_id)
  name_records()
  local stored = open_sale(rows)
  if stored then
    decide(sale_id, rows, stored)
  else
    for n = 1, #rows do answers[rows[n]] = 'missing' end
  end
end

attempts.store()
if #parts > 0 then
  add_link(chain, 'purchases', parts)
  if held then write_campaign_counts(held) end
end
local verdicts, others = {}, {}
for i = 1, #buyers do
  verdicts[i] = answers[i] and '-' or 'W'
  if answers[i] then others[#others + 1] = answers[i] end
end
return {{table.concat(verdicts), others, leases}, position_of(chain)}
