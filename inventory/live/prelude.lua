-- Put before every script that works on one sale. docs/architecture.md lists the keys.
-- KEYS[1] is the sale's state hash. Its other keys share the prefix, and so the Cluster slot.
-- ARGV[1] is JSON. Order IDs travel as strings, because Lua numbers would round them.
local state_key = KEYS[1]
local prefix = string.sub(state_key, 1, -#'state' - 1)
local public_sale_key = prefix .. 'card'
local args = cjson.decode(ARGV[1])

-- Two times in the state hash, whose stored names do not say what they hold.
local LEASED_UNTIL, NEXT_TRIGGER = 'lease_ms', 'rung_ms'

-- A full load alone writes the field '' of a hash and the bit COMPLETE of the filter. One that was
-- deleted, then recreated by the next winner, lacks them.
local INTACT, COMPLETE, BEGUN, HEADER_BITS = '', 0, 1, 8

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- The named fields of the state, or nil unless the sale is loaded.
local function read_sale(...)
  local values = redis.call('HMGET', state_key, 'live', ...)
  if not values[1] then return nil end
  local sale = {}
  for i, name in ipairs({...}) do sale[name] = tonumber(values[i + 1]) or values[i + 1] end
  return sale
end

local function write_settings(settings)
  for name, value in pairs(settings.fields) do redis.call('HSET', state_key, name, value) end
  redis.call('SET', public_sale_key, settings.public)
end

local function unlink_loaded_keys()
  redis.call('UNLINK', prefix .. 'keys', prefix .. 'buyers', prefix .. 'holds', prefix .. 'results',
    prefix .. 'filter')
end

-- True if the claim was there. After a failover, its stream ID may belong to another buyer's claim.
-- The order ID '0' stands for a claim that could not be read.
local function delete_claim(stream_id, order_id)
  local found = redis.call('XRANGE', prefix .. 'claims', stream_id, stream_id)[1]
  if not found or (found[2][2] ~= order_id and order_id ~= '0') then return false end
  redis.call('XDEL', prefix .. 'claims', stream_id)
  return true
end

-- Why nobody may buy now, whatever the stock. Needs ends_ms, starts_ms and paused.
local function closed_by_settings(sale, now)
  if now >= sale.ends_ms then return 'ended' end
  if now < sale.starts_ms then return 'not_started' end
  if sale.paused == 1 then return 'paused' end
end

-- The same, but a sale also stays closed while a flag may say so. Also needs ready_ms,
-- closed_ms and closed_as.
local function closed_reason(sale, now)
  return closed_by_settings(sale, now) or (now < (sale.closed_ms or 0) and sale.closed_as)
    or (now < sale.ready_ms and 'unavailable')
end

-- Units that came back wait until the last sold-out lease has run out.
local function on_sale(sale, now)
  return now >= sale[LEASED_UNTIL] and sale.left or 0
end

-- Why this buyer may not buy. `standing` is 'blocked', or the required claim that the gate found in
-- the token. The refusal names the sale's, in case the gate knew another. Needs required_claim.
local function eligibility_refusal(sale, standing)
  if standing == 'blocked' then return 'not_eligible' end
  local rule = sale.required_claim or ''
  if rule ~= '' and standing ~= rule then return 'not_eligible ' .. rule end
end

-- The counters `left` and `queued` are the whole sale's. `left:2` is variant 2's share, and variant
-- 0 has what `left:rest` leaves over. So a sale of one variant needs no field but the sum.
local function count_of(name, variant)
  if variant > 0 then return tonumber(redis.call('HGET', state_key, name .. ':' .. variant)) or 0 end
  local values = redis.call('HMGET', state_key, name, name .. ':rest')
  return (tonumber(values[1]) or 0) - (tonumber(values[2]) or 0)
end

-- Returns the new sum.
local function add_count(name, variant, units)
  units = string.format('%d', units)  -- Redis does not take Lua's -0.
  if variant > 0 then
    redis.call('HINCRBY', state_key, name .. ':' .. variant, units)
    redis.call('HINCRBY', state_key, name .. ':rest', units)
  end
  return redis.call('HINCRBY', state_key, name, units)
end

-- `counts` has one number for each variant. Returns their sum.
local function set_counts(name, counts)
  local rest = 0
  for variant = 1, #counts - 1 do
    redis.call('HSET', state_key, name .. ':' .. variant, counts[variant + 1])
    rest = rest + counts[variant + 1]
  end
  redis.call('HSET', state_key, name, counts[1] + rest, name .. ':rest', rest)
  return counts[1] + rest
end

-- A variant has a sold-out lease of its own, beside the whole sale's.
local function variant_on_sale(sale, variant, now)
  local leased_until = tonumber(redis.call('HGET', state_key, LEASED_UNTIL .. ':' .. variant)) or 0
  return now >= math.max(leased_until, sale[LEASED_UNTIL]) and math.max(0, count_of('left', variant)) or 0
end

-- Every change of the units left ends here, since the waiting room must hear of both ends.
local function left_changed(before, after)
  if before > 0 and after <= 0 then  -- The purchase URLs given so far lapse.
    redis.call('HINCRBY', state_key, 'round', 1)
    redis.call('UNLINK', prefix .. 'room:turns')
  elseif before <= 0 and after > 0 then
    redis.call('HSET', state_key, 'reopened_ms', now_ms())  -- No admissions were saved up till now.
  end
end

local function add_left(variant, units)
  local after = add_count('left', variant, units)
  left_changed(after - units, after)
end

-- Puts on sale what PostgreSQL has unsold of each variant, less what is queued.
local function set_left(unsold)
  local before, left = tonumber(redis.call('HGET', state_key, 'left')) or 0, {}
  for i, units in ipairs(unsold) do left[i] = math.max(0, units - count_of('queued', i - 1)) end
  left_changed(before, set_counts('left', left))
  return left
end

-- `buyers` has the units that a buyer holds. `holds` has the orders placed less those units, which
-- is 0 for nearly everyone, and so costs nothing.
local function add_holds(buyer, orders, units)
  if orders ~= units then redis.call('HINCRBY', prefix .. 'holds', buyer, orders - units) end
end

-- `held` is their units, and `more` what this call has yet to add to `holds`. Needs max_holds.
local function has_used_all_holds(sale, buyer, held, more)
  if (sale.max_holds or 0) == 0 then return false end
  local holds = tonumber(redis.call('HGET', prefix .. 'holds', buyer)) or 0
  return held + holds + (more or 0) >= sale.max_holds
end

local function add_to_buyer(buyer, orders, units)
  if units ~= 0 then redis.call('HINCRBY', prefix .. 'buyers', buyer, units) end
  add_holds(buyer, orders, units)
end

-- What the hash `keys` holds for a winning key: its order ID, a space, and this.
local function purchase_text(quantity, variant, reference)
  if variant == 0 and reference == '' then return string.format('%d ', quantity) end
  return string.format('%d %d %.16s', quantity, variant, redis.sha1hex(reference))
end

-- Counts these buyers' attempts against args.rate, each in a window that starts at their first.
-- Returns one function that counts the i-th and may give a refusal, and one that stores the counts.
-- Two hashes take turns, a window's length each, and hold buyer -> "END COUNT".
local function attempts_of(route, buyers, now)
  local window_ms = args.rate[2] * 1000
  local period = math.floor(now / window_ms)
  local hash = prefix .. 'rates:' .. route .. ':' .. period % 2
  local recent = redis.call('HMGET', hash, unpack(buyers))
  local older = redis.call('HMGET', prefix .. 'rates:' .. route .. ':' .. (period + 1) % 2, unpack(buyers))
  local first, counted, changes, size = string.format('%d 1', now + window_ms), {}, {}, 0

  local function rate_refusal(i)
    local buyer, value, refusal = buyers[i], first, nil
    local earlier = counted[buyer] or recent[i] or older[i]
    if earlier then
      local ends_ms, count = string.match(earlier, '(%d+) (%d+)')
      if now < tonumber(ends_ms) then
        value = ends_ms .. ' ' .. count + 1
        if count + 1 > args.rate[1] then refusal = 'rate_limited ' .. ends_ms - now end
      end
    end
    counted[buyer], changes[size + 1], changes[size + 2], size = value, buyer, value, size + 2
    return refusal
  end

  return rate_refusal, function()
    if size == 0 then return end
    redis.call('HSET', hash, unpack(changes))
    redis.call('PEXPIRE', hash, (period + 2) * window_ms - now - 1)
  end
end

-- The second value of each request.
local function buyers_of(requests)
  local buyers = {}
  for i, request in ipairs(requests) do buyers[i] = request[2] end
  return buyers
end

-- Adds to this second's slot among args.history_seconds slots, which are used in turn.
local function count_traffic(counts)
  local second = math.floor(now_ms() / 1000)
  local slot = second % args.history_seconds
  local sums = cjson.decode(redis.call('HGET', prefix .. 'traffic', slot) or '{}')
  if sums.second ~= second then sums = {second = second} end
  for outcome, count in pairs(counts) do sums[outcome] = (sums[outcome] or 0) + count end
  redis.call('HSET', prefix .. 'traffic', slot, cjson.encode(sums))
end
