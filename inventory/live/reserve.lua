#!lua
-- Decides a batch of purchases. A winner's unit, key, filter bits and claim are written in this one
-- call, so no unit is ever gone without its claim. Run twice, it replays the first run's winners.
-- args     One column for each part of a request, since rows would cost a table each:
--            keys; order_ids; kinds, which index `wanted`; words, four of each key's digest;
--            buyers and fields (digest and buyer), both with '' last.
--          wanted: {{standing, ticket, quantity, SKU, reference}, ...}. A ticket is its round, or 0
--          for none, or -1 for a bad one.
--          rate, lease_ms, max_backlog, replicated
--          flags: the SKUs to ask a sold-out lease for, '' being the whole sale, each with the
--          version of the filter that the caller holds. crowded: ask for one if the sale is closed
-- Returns  {answers, trigger settlement?} and, if it grants leases,
--          {..., their code, lease in ms, {{SKU, version}, ...}, filter size, the filter unless the caller has it}
--          An answer is a winner's ID, "replayed ID", or a refusal's code and perhaps a detail.
local sale = read_sale('left', 'queued', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused', 'limit',
  'entry', 'round', 'claims', NEXT_TRIGGER, 'filter_bits', 'filter_build', 'last_winner',
  'reopened_ms', 'variants', 'skus', 'max_holds', 'required_claim', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local buyers, fields, order_ids, now = args.buyers, args.fields, args.order_ids, now_ms()
local stored_keys = redis.call('HMGET', prefix .. 'keys', unpack(fields))
local stored_units = redis.call('HMGET', prefix .. 'buyers', unpack(buyers))
if not (stored_keys[#fields] and stored_units[#buyers]) then return 'missing' end  -- See INTACT.

local closed = closed_reason(sale, now)
local has_several = (sale.variants or 1) > 1
local skus = (sale.skus or '') ~= '' and cjson.decode(sale.skus)
local turns_over_ms = sale.entry == 'queue' and turns_over_by(sale, read_frontier(), now)
local rate_refusal, store_attempts = attempts_of('buy', buyers, now)
local winners, won, new_keys, new_units, new_holds, left = {}, 0, {}, {}, {}, {}

-- The only variant needs no SKU. If it has none itself, whatever was sent is ignored.
local function variant_of(sku)
  if not skus or (sku == '' and not has_several) then return 0 end
  return skus[sku]
end

-- The waiting room's tickets have round 1. Release 0.1 gave no turns, and its own have the sale's.
local function has_turn(buyer, ticket)
  return ticket == sale.round or (tonumber(redis.call('ZSCORE', turns, buyer)) or -1) > turns_over_ms
end

-- What is the same for all who want the same thing is worked out once.
local function describe(standing, ticket, quantity, sku, reference)
  local variant = variant_of(sku)
  local kind = {ticket = ticket, quantity = quantity, sku = sku, reference = reference, variant = variant,
    ineligible = eligibility_refusal(sale, standing), refused = closed or (not variant and 'unknown_sku')}
  if not kind.refused and sale.entry ~= 'open' and ticket <= 0 then
    kind.refused = ticket == 0 and 'ticket_required' or 'ticket_invalid'
  end
  if not kind.refused then
    left[variant] = left[variant] or (has_several and variant_on_sale(sale, variant, now))
      or math.max(0, on_sale(sale, now))
    kind.text, kind.digits = ' ' .. purchase_text(quantity, variant, reference), string.format('%d', quantity)
    kind.name = 'quantity'  -- claims.py says why this name carries values.
    if variant > 0 or reference ~= '' then kind.name = 'quantity ' .. variant .. ' ' .. reference end
  end
  return kind
end

local function refusal(i, kind, held)
  local refused = kind.ineligible or rate_refusal(i) or kind.refused
  if refused then return refused end
  local buyer, units = buyers[i], left[kind.variant]
  if held + kind.quantity > sale.limit or has_used_all_holds(sale, buyer, held, new_holds[buyer]) then
    return 'limit_reached'
  end
  if units == 0 then return 'sold_out' end
  if turns_over_ms and not has_turn(buyer, kind.ticket) then return 'ticket_invalid' end
  if units < kind.quantity then return 'not_enough_stock' end
  if sale.claims + won >= args.max_backlog then return 'unavailable' end
end

local function replay(earlier, kind)
  local order_id, first = string.match(earlier, '(%d+) (.*)')
  -- A key without a SKU may have won before the sale had a second variant.
  local variant = kind.variant or (kind.sku == '' and 0)
  local same = variant and first == purchase_text(kind.quantity, variant, kind.reference)
  -- Release 0.1 ignored the SKU and the reference, and stored the quantity alone.
  same = same or (first == string.format('%d', kind.quantity) and (variant or 0) == 0)
  return same and 'replayed ' .. order_id or 'idempotency_key_reused'
end

-- The state's fields and their new values, once these units of each variant are taken and queued.
local function counters_after(taken, last_winners)
  local changes, in_all, in_rest = {}, 0, 0
  local function change(name, value) changes[#changes + 1], changes[#changes + 2] = name, value end
  for variant, units in pairs(taken) do
    in_all = in_all + units
    change('last_winner:' .. variant, last_winners[variant])
    if variant > 0 then
      in_rest = in_rest + units
      change('left:' .. variant, left[variant])
      redis.call('HINCRBY', state_key, 'queued:' .. variant, units)
    end
  end
  if in_rest > 0 then
    redis.call('HINCRBY', state_key, 'left:rest', -in_rest)
    redis.call('HINCRBY', state_key, 'queued:rest', in_rest)
  end
  left_changed(sale.left, sale.left - in_all)
  sale.left = sale.left - in_all
  change('left', sale.left)
  change('queued', sale.queued + in_all)
  return changes
end

local wanted, kinds, answers, replayed = args.wanted, args.kinds, {}, false
for n, parts in ipairs(wanted) do wanted[n] = describe(unpack(parts)) end
for i = 1, #order_ids do
  local kind, field, buyer = wanted[kinds[i]], fields[i], buyers[i]
  local earlier = new_keys[field] or stored_keys[i]
  if earlier then
    answers[i], replayed = replay(earlier, kind), true
  else
    local held = new_units[buyer] or (stored_units[i] or 0) + 0
    local refused = refusal(i, kind, held)
    answers[i] = refused or order_ids[i]
    if not refused then
      local quantity = kind.quantity
      left[kind.variant] = left[kind.variant] - quantity
      new_keys[field], new_units[buyer] = order_ids[i] .. kind.text, held + quantity
      if quantity > 1 then new_holds[buyer] = (new_holds[buyer] or 0) + 1 - quantity end
      won = won + 1
      winners[won] = i
    end
  end
end
store_attempts()

local trigger = 0
if won > 0 then
  local keys, counts, results, bits, taken, last_winners = {}, {}, {}, {}, {}, {}
  local call, stream, words, filter_bits = redis.call, prefix .. 'claims', args.words, sale.filter_bits
  for n = 1, won do
    local i = winners[n]
    local kind, order_id, buyer = wanted[kinds[i]], order_ids[i], buyers[i]
    local variant, units = kind.variant, new_units[buyer]
    call('XADD', stream, '*', 'order', order_id, 'buyer', buyer, 'key', args.keys[i], kind.name, kind.digits)
    if kind.quantity > 1 then add_holds(buyer, 1, kind.quantity) end
    if turns_over_ms then call('ZADD', turns, 'XX', 0, buyer) end
    taken[variant], last_winners[variant] = (taken[variant] or 0) + kind.quantity, order_id
    keys[2 * n - 1] = fields[i]
    keys[2 * n] = new_keys[fields[i]]
    counts[2 * n - 1] = buyer
    counts[2 * n] = units == 1 and '1' or units
    results[2 * n - 1] = order_id
    results[2 * n] = 'queued ' .. buyer
    for word = 0, 3 do  -- The same four positions as flags.py.
      local at = 16 * n - 15 + 4 * word
      bits[at] = 'SET'
      bits[at + 1] = 'u1'
      bits[at + 2] = HEADER_BITS + words[4 * i - word] % filter_bits
      bits[at + 3] = '1'
    end
  end
  call('HSET', prefix .. 'keys', unpack(keys))
  call('HSET', prefix .. 'buyers', unpack(counts))
  call('HSET', prefix .. 'results', unpack(results))
  call('BITFIELD', prefix .. 'filter', unpack(bits))
  local changes = counters_after(taken, last_winners)
  sale.last_winner = '#' .. order_ids[winners[won]]
  -- One trigger stands until a worker has read the stream to its end, or for a second.
  if now >= sale[NEXT_TRIGGER] then trigger, sale[NEXT_TRIGGER] = 1, now + 1000 end
  call('HSET', state_key, 'claims', sale.claims + won, NEXT_TRIGGER, sale[NEXT_TRIGGER],
    'last_winner', sale.last_winner, unpack(changes))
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
    if variant and (left[variant] or 0) == 0 and count_of('left', variant) <= 0 then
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
