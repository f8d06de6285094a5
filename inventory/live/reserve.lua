#!lua
-- Decides a batch of purchases. A winner's unit, key, filter bits and claim are written in this one
-- call, so no unit is ever gone without its claim. Run twice, it replays the first run's winners.
-- args     requests: {{key digest, key, buyer, quantity, ticket}, ...}; a ticket is a round, or
--          0 for none, or -1 for a bad one. order_ids: one for each request.
--          rate, lease_ms, max_backlog, replicated, filter: the version that the caller holds
-- Returns  {answers, trigger settlement?} and, if it grants a sold-out lease,
--          {..., lease in ms, filter version, filter size, the filter unless the caller has it}
--          An answer is "accepted ID", "replayed ID", "rate_limited MS" or a refusal's code.
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused', 'limit',
  'entry', 'round', 'claims', 'queued', NEXT_TRIGGER, 'filter_bits', 'filter_build', 'last_winner')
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
local left = on_sale(sale, now)
local winners, new_keys, new_units = {}, {}, {}

local function refusal(buyer, quantity, ticket, held)
  local refused = rate_refusal('buy', buyer) or closed
  if refused then return refused end
  if sale.entry ~= 'open' then
    if ticket == 0 then return 'ticket_required' end
    if ticket < 0 then return 'ticket_invalid' end
    if sale.entry == 'queue' and ticket ~= sale.round and left > 0 then return 'ticket_invalid' end
  end
  if held + quantity > sale.limit then return 'limit_reached' end
  if left == 0 then return 'sold_out' end
  if left < quantity then return 'not_enough_stock' end
  if sale.claims + #winners >= args.max_backlog then return 'unavailable' end
end

local answers, replayed, units = {}, false, 0
for i, request in ipairs(requests) do
  local field, buyer, quantity = fields[i + 1], request[3], request[4]
  local earlier = new_keys[field] or stored_keys[i + 1]
  if earlier then
    local order_id, first_quantity = string.match(earlier, '(%d+) (%d+)')
    local same = tonumber(first_quantity) == quantity
    answers[i], replayed = same and 'replayed ' .. order_id or 'idempotency_key_reused', true
  else
    local held = new_units[buyer] or tonumber(stored_units[i + 1]) or 0
    answers[i] = refusal(buyer, quantity, request[5], held)
    if not answers[i] then
      answers[i] = 'accepted ' .. args.order_ids[i]
      left, units = left - quantity, units + quantity
      new_keys[field] = string.format('%s %d', args.order_ids[i], quantity)
      new_units[buyer] = held + quantity
      winners[#winners + 1] = i
    end
  end
end

local trigger = 0
if #winners > 0 then
  local keys, counts, results, bits = {}, {}, {}, {}
  for n, i in ipairs(winners) do
    local digest, key, buyer, quantity = unpack(requests[i])
    local order_id, field = args.order_ids[i], fields[i + 1]
    redis.call('XADD', prefix .. 'claims', '*',
      'order', order_id, 'buyer', buyer, 'key', key, 'quantity', quantity)
    keys[2 * n - 1], keys[2 * n] = field, new_keys[field]
    counts[2 * n - 1], counts[2 * n] = buyer, new_units[buyer]
    results[2 * n - 1], results[2 * n] = order_id, 'queued ' .. buyer
    for at = 1, 25, 8 do  -- The same four positions as sold_out.py.
      local word, last = tonumber(string.sub(digest, at, at + 7), 16), #bits
      bits[last + 1], bits[last + 2] = 'SET', 'u1'
      bits[last + 3], bits[last + 4] = HEADER_BITS + word % sale.filter_bits, '1'
    end
  end
  redis.call('HSET', prefix .. 'keys', unpack(keys))
  redis.call('HSET', prefix .. 'buyers', unpack(counts))
  redis.call('HSET', prefix .. 'results', unpack(results))
  redis.call('BITFIELD', prefix .. 'filter', unpack(bits))
  sale.last_winner = '#' .. args.order_ids[winners[#winners]]
  -- One trigger stands until a worker has read the stream to its end, or for a second.
  if now >= sale[NEXT_TRIGGER] then trigger, sale[NEXT_TRIGGER] = 1, now + 1000 end
  redis.call('HSET', state_key, 'claims', sale.claims + #winners, 'queued', sale.queued + units,
    NEXT_TRIGGER, sale[NEXT_TRIGGER], 'last_winner', sale.last_winner)
  set_left(sale.left, left)
  sale.left = left
elseif replayed and args.replicated then
  -- WAIT covers only what this connection wrote, and with it everything written earlier.
  redis.call('HINCRBY', state_key, 'replays', 1)
end

-- No lease while units wait, or renewals would keep them off sale for ever.
if closed or sale.left > 0 or redis.call('GETBIT', prefix .. 'filter', COMPLETE) == 0 then
  return {answers, trigger}
end
local lease_ms = math.min(args.lease_ms, sale.ends_ms - now)
redis.call('HSET', state_key, LEASED_UNTIL, math.max(sale[LEASED_UNTIL], now + lease_ms + 1))
-- The count alone would repeat, if a failover lost one winner and another buyer won instead.
local version = sale.filter_build .. ':' .. redis.call('HLEN', prefix .. 'keys')
  .. (sale.last_winner or '')
local filter = version ~= args.filter and redis.call('GET', prefix .. 'filter')
return {answers, trigger, lease_ms, version, sale.filter_bits, filter}
