#!lua
-- Decides a batch of purchases. A winner's unit, key, filter bits and claim are written in this one
-- call, so no unit is ever gone without its claim. Run twice, it replays the first run's winners.
-- args     requests: {{key digest, key, buyer, standing, ticket, quantity, SKU, reference}, ...}
--          A ticket is its round, or 0 for none, or -1 for a bad one.
--          order_ids: one for each request. rate, lease_ms, max_backlog, replicated
--          flags: the SKUs to ask a sold-out lease for, '' being the whole sale, each with the
--          version of the filter that the caller holds. crowded: ask for one if the sale is closed
-- Returns  {answers, trigger settlement?} and, if it grants leases,
--          {..., their code, lease in ms, {{SKU, version}, ...}, filter size, the filter unless the caller has it}
--          An answer is "accepted ID", "replayed ID", or a refusal's code and perhaps a detail.
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused', 'limit',
  'entry', 'round', 'claims', NEXT_TRIGGER, 'filter_bits', 'filter_build', 'last_winner',
  'reopened_ms', 'variants', 'skus', 'max_holds', 'required_claim', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local requests, now = args.requests, now_ms()

local fields, buyers = {INTACT}, {INTACT}
for i, request in ipairs(requests) do
  fields[i + 1], buyers[i + 1] = request[1] .. request[3], request[3]
end
local stored_keys = redis.call('HMGET', prefix .. 'keys', unpack(fields))
local stored_units = redis.call('HMGET', prefix .. 'buyers', unpack(buyers))
if not (stored_keys[1] and stored_units[1]) then return 'missing' end

local closed = closed_reason(sale, now)
local has_several = (sale.variants or 1) > 1
local skus = (sale.skus or '') ~= '' and cjson.decode(sale.skus)
local turns_over_ms = sale.entry == 'queue' and turns_over_by(sale, read_frontier(), now)
local winners, new_keys, new_units, new_holds, left = {}, {}, {}, {}, {}

-- The only variant needs no SKU. If it has none itself, whatever was sent is ignored.
local function variant_of(sku)
  if not skus or (sku == '' and not has_several) then return 0 end
  return skus[sku]
end

-- The waiting room's tickets have round 1. Release 0.1 gave no turns, and its own have the sale's.
local function has_turn(buyer, ticket)
  return ticket == sale.round or (tonumber(redis.call('ZSCORE', turns, buyer)) or -1) > turns_over_ms
end

local function refusal(buyer, standing, ticket, quantity, variant, held)
  local refused = eligibility_refusal(sale, standing) or rate_refusal('buy', buyer) or closed
  if refused then return refused end
  if not variant then return 'unknown_sku' end
  if sale.entry ~= 'open' then
    if ticket == 0 then return 'ticket_required' end
    if ticket < 0 then return 'ticket_invalid' end
  end
  if held + quantity > sale.limit or has_used_all_holds(sale, buyer, held, new_holds[buyer]) then
    return 'limit_reached'
  end
  left[variant] = left[variant] or variant_on_sale(sale, variant, now)
  if left[variant] == 0 then return 'sold_out' end
  if sale.entry == 'queue' and not has_turn(buyer, ticket) then return 'ticket_invalid' end
  if left[variant] < quantity then return 'not_enough_stock' end
  if sale.claims + #winners >= args.max_backlog then return 'unavailable' end
end

local function replay(earlier, quantity, sku, reference)
  local order_id, first = string.match(earlier, '(%d+) (.*)')
  -- A key without a SKU may have won before the sale had a second variant.
  local variant = variant_of(sku) or (sku == '' and 0)
  local same = variant and first == purchase_text(quantity, variant, reference)
  -- Release 0.1 ignored the SKU and the reference, and stored the quantity alone.
  same = same or (first == string.format('%d', quantity) and (variant or 0) == 0)
  return same and 'replayed ' .. order_id or 'idempotency_key_reused'
end

local answers, replayed = {}, false
for i, request in ipairs(requests) do
  local _, _, buyer, standing, ticket, quantity, sku, reference = unpack(request)
  local field = fields[i + 1]
  local earlier = new_keys[field] or stored_keys[i + 1]
  if earlier then
    answers[i], replayed = replay(earlier, quantity, sku, reference), true
  else
    local held, variant = new_units[buyer] or tonumber(stored_units[i + 1]) or 0, variant_of(sku)
    answers[i] = refusal(buyer, standing, ticket, quantity, variant, held)
    if not answers[i] then
      answers[i] = 'accepted ' .. args.order_ids[i]
      left[variant] = left[variant] - quantity
      new_keys[field] = args.order_ids[i] .. ' ' .. purchase_text(quantity, variant, reference)
      new_units[buyer], new_holds[buyer] = held + quantity, (new_holds[buyer] or 0) + 1 - quantity
      winners[#winners + 1] = i
    end
  end
end

local trigger = 0
if #winners > 0 then
  local keys, counts, results, bits, taken, last_winners = {}, {}, {}, {}, {}, {}
  for n, i in ipairs(winners) do
    local digest, key, buyer, _, _, quantity, sku, reference = unpack(requests[i])
    local order_id, field, variant = args.order_ids[i], fields[i + 1], variant_of(sku)
    local name = 'quantity'  -- claims.py says why this name carries values.
    if variant > 0 or reference ~= '' then name = name .. ' ' .. variant .. ' ' .. reference end
    redis.call('XADD', prefix .. 'claims', '*', 'order', order_id, 'buyer', buyer, 'key', key, name, quantity)
    add_holds(buyer, 1, quantity)
    if sale.entry == 'queue' then redis.call('ZADD', turns, 'XX', 0, buyer) end
    taken[variant], last_winners[variant] = (taken[variant] or 0) + quantity, order_id
    keys[2 * n - 1], keys[2 * n] = field, new_keys[field]
    counts[2 * n - 1], counts[2 * n] = buyer, new_units[buyer]
    results[2 * n - 1], results[2 * n] = order_id, 'queued ' .. buyer
    for at = 1, 25, 8 do  -- The same four positions as flags.py.
      local word, last = tonumber(string.sub(digest, at, at + 7), 16), #bits
      bits[last + 1], bits[last + 2] = 'SET', 'u1'
      bits[last + 3], bits[last + 4] = HEADER_BITS + word % sale.filter_bits, '1'
    end
  end
  redis.call('HSET', prefix .. 'keys', unpack(keys))
  redis.call('HSET', prefix .. 'buyers', unpack(counts))
  redis.call('HSET', prefix .. 'results', unpack(results))
  redis.call('BITFIELD', prefix .. 'filter', unpack(bits))
  for variant, units in pairs(taken) do
    add_count('queued', variant, units)
    add_left(variant, -units)
    redis.call('HSET', state_key, 'last_winner:' .. variant, last_winners[variant])
    sale.left = sale.left - units
  end
  sale.last_winner = '#' .. args.order_ids[winners[#winners]]
  -- One trigger stands until a worker has read the stream to its end, or for a second.
  if now >= sale[NEXT_TRIGGER] then trigger, sale[NEXT_TRIGGER] = 1, now + 1000 end
  redis.call('HSET', state_key, 'claims', sale.claims + #winners,
    NEXT_TRIGGER, sale[NEXT_TRIGGER], 'last_winner', sale.last_winner)
elseif replayed and args.replicated then
  -- WAIT covers only what this connection wrote, and with it everything written earlier.
  redis.call('HINCRBY', state_key, 'replays', 1)
end

-- A version changes with each winner that its flag must know. A count alone would repeat, if a
-- failover lost one winner and another buyer won instead.
local leases, code = {}, closed_by_settings(sale, now)
local lease_ms = math.min(args.lease_ms, sale.ends_ms - now)
local function all_winners() return redis.call('HLEN', prefix .. 'keys') .. (sale.last_winner or '') end
-- No lease while units wait, or renewals would keep them off sale for ever.
if code and args.crowded then
  -- It ends before the clock changes the answer. A sale opens on time.
  if code == 'not_started' then lease_ms = math.min(lease_ms, sale.starts_ms - now - 1) end
  if code == 'ended' then lease_ms = args.lease_ms end
  leases[1] = {'', 'closed_ms', all_winners()}
elseif sale.left <= 0 and not closed then
  leases[1] = {'', LEASED_UNTIL, all_winners()}
elseif has_several and not closed then
  for sku in pairs(args.flags) do
    local variant = skus[sku]
    if variant and count_of('left', variant) <= 0 then
      local last_winner = redis.call('HGET', state_key, 'last_winner:' .. variant) or ''
      leases[#leases + 1] = {sku, LEASED_UNTIL .. ':' .. variant, last_winner}
    end
  end
end
if #leases == 0 or lease_ms <= 0 or redis.call('GETBIT', prefix .. 'filter', COMPLETE) == 0 then
  return {answers, trigger}
end
if code then redis.call('HSET', state_key, 'closed_as', code) end
local granted, is_news = {}, false
for n, lease in ipairs(leases) do
  local sku, name, winners_so_far = unpack(lease)
  local leased_until = tonumber(redis.call('HGET', state_key, name)) or 0
  redis.call('HSET', state_key, name, math.max(leased_until, now + lease_ms + 1))
  granted[n] = {sku, sale.filter_build .. ':' .. winners_so_far}
  is_news = is_news or granted[n][2] ~= args.flags[sku]
end
local filter = is_news and redis.call('GET', prefix .. 'filter')
return {answers, trigger, code or 'sold_out', lease_ms, granted, sale.filter_bits, filter}
