#!lua
-- Decides a batch of purchases. The winners' units, keys and link are written in this one call, so no
-- unit is ever gone without its claim. If it runs twice, it replays the first run's winners.
-- args     For each request, since a table for each would cost more than its decision:
--            buyers; keys; identities, each "DIGEST ORDER"; and kinds, which index `wanted`.
--          wanted: each {eligibility, ticket, quantity, sku, reference} that the batch has
--          head, link, rate, max_backlog, and what lib/leases.lua reads
-- Returns  The fields of reserve.py's _Decisions, and the chain's position
-- include prelude: read_sale, LEASED_UNTIL, args, close_sale, now_ms, closed_reason, eligibility_refusal, on_sale
-- include turns: turns_over_by, read_frontier, has_turn, has_named_none, count_promised,
--   end_turn_with_a_purchase
-- include counts: variant_on_sale
-- include attempts: attempts_of
-- include leases: grant_leases
-- include winners: record_winners
-- include chain: confirm, position_of
-- include records: records, INTACT, parse_record, wanted_text, is_past_limit, purchase_by_key
local sale = read_sale('left', 'accepted', 'settled', 'winners_bytes', LEASED_UNTIL, 'ready_ms',
  'starts_ms', 'ends_ms', 'paused', 'closed_ms', 'closed_as', 'reopened_ms', 'limit', 'max_orders',
  'entry', 'requirement', 'variants', 'skus')
if not sale then return 'missing' end
local chain = confirm(args.head)
if not chain then return close_sale() end
local backlog = sale.accepted - sale.settled
local buyers, identities, kinds, wanted, now = args.buyers, args.identities, args.kinds, args.wanted, now_ms()
local stored = redis.call('HMGET', records, INTACT, unpack(buyers))
if not table.remove(stored, 1) then return close_sale() end

local closed = closed_reason(sale, now)
local skus = sale.skus ~= '' and cjson.decode(sale.skus)
local turns_over_ms = sale.entry == 'queue' and turns_over_by(sale, read_frontier(), now)
local attempts = attempts_of('buy', buyers, now)
local left = {}  -- The units on sale, of each variant that this batch asks for.
local winners, won = {}, 0
local turns_used = {}  -- For each variant, the turns of those who named it that this batch has ended.
local last_win, win_before = {}, {}  -- A buyer's last win in this batch, and each win's predecessor.
local NEWCOMER = parse_record()

-- What is the same for all who want the same thing is worked out once.
for _, kind in ipairs(wanted) do
  -- The only variant needs no SKU. If it has none itself, whatever was sent is ignored.
  kind.variant = (not skus or (kind.sku == '' and sale.variants == 1)) and 0 or skus[kind.sku]
  kind.ineligible, kind.taken = eligibility_refusal(sale, kind.eligibility), 0
  kind.refused = closed or (sale.entry == 'raffle' and 'raffle') or (not kind.variant and 'unknown_sku')
    or (sale.entry ~= 'open' and kind.ticket ~= 'good' and kind.ticket)
  if kind.variant or kind.sku == '' then  -- A key without a SKU may have won before a second variant.
    kind.text = wanted_text(kind.quantity, kind.variant or 0, kind.reference)
  end
  if not kind.refused and not left[kind.variant] then
    left[kind.variant] = sale.variants > 1 and variant_on_sale(sale, kind.variant, now)
      or math.max(0, on_sale(sale, now))
  end
end

-- Says why this buyer cannot have the units.
local function refusal(buyer, record, kind)
  if kind.refused then return kind.refused end
  local units = left[kind.variant]
  if is_past_limit(sale, record, kind.quantity) then return 'limit_reached' end
  if units == 0 then return 'sold_out' end
  if turns_over_ms and not has_turn(buyer, kind.variant, turns_over_ms) then return 'ticket_invalid' end
  if turns_over_ms and has_named_none(buyer) then  -- Others' turns at this variant keep their units.
    units = units - sale.limit * math.max(0, count_promised(kind.variant, turns_over_ms) - (turns_used[kind.variant] or 0))
    if units <= 0 then return 'sold_out' end
  end
  if units < kind.quantity then return 'not_enough_stock' end
  if backlog + won >= args.max_backlog then return 'unavailable' end
end

-- A buyer who has won before may be retrying. If not, their earlier wins count against the limit.
local function answer_again(i, buyer, kind)
  local record, digest = parse_record(stored[i]), string.match(identities[i], '%S+')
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

local verdicts, others, returning = {}, {}, {}
for i = 1, #buyers do
  local buyer, kind = buyers[i], wanted[kinds[i]]
  local is_returning = stored[i] or last_win[buyer]
  local answer_to = is_returning and answer_again or answer_newcomer
  local answer = answer_to(i, buyer, kind)
  if answer then
    verdicts[i], others[#others + 1] = '-', answer
  else
    left[kind.variant], kind.taken = left[kind.variant] - kind.quantity, kind.taken + kind.quantity
    won = won + 1
    verdicts[i], winners[won] = 'W', i
    if is_returning then returning[i], win_before[i] = true, last_win[buyer] end
    if turns_over_ms and not (last_win[buyer] or has_named_none(buyer)) then
      turns_used[kind.variant] = (turns_used[kind.variant] or 0) + 1
    end
    last_win[buyer] = i
  end
end

attempts.store()
if won > 0 then
  record_winners(sale, chain, now, winners, returning, wanted)
  if turns_over_ms then
    for buyer, i in pairs(last_win) do end_turn_with_a_purchase(buyer, wanted[kinds[i]].variant) end
  end
end
local lease = grant_leases(sale, now, closed, skus, left)
return {{table.concat(verdicts), others, lease}, position_of(chain)}
