-- Put before every script that works on one sale. docs/architecture.md lists the keys.
-- KEYS[1] is the sale's state hash. Its other keys share the prefix, and so the Cluster slot.
-- ARGV[1] is JSON. Order IDs travel as strings, because Lua numbers would round them.
local state_key = KEYS[1]
local prefix = string.sub(state_key, 1, -#'state' - 1)
local args = cjson.decode(ARGV[1])

-- A full load alone writes the field '' of a hash and the bit COMPLETE of the filter. One that was
-- deleted, then recreated by the next winner, lacks them.
local WHOLE, COMPLETE, BEGUN, HEADER_BITS = '', 0, 1, 8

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

local function write_terms(terms)
  for name, value in pairs(terms.fields) do redis.call('HSET', state_key, name, value) end
  redis.call('SET', prefix .. 'card', terms.card)
end

local function window_refusal(sale, now)
  if now >= sale.ends_ms then return 'ended' end
  if now < sale.starts_ms then return 'not_started' end
  if sale.paused == 1 then return 'paused' end
end

-- Units that came back wait until the last sold-out lease has run out.
local function on_sale(sale, now)
  return now >= sale.lease_ms and sale.left or 0
end

-- Counts an attempt against args.rate, in a window that starts at the buyer's first.
local function rate_refusal(route, buyer)
  local key = prefix .. 'rate:' .. route .. ':' .. buyer
  if redis.call('SET', key, '1', 'NX', 'EX', args.rate[2]) then return nil end
  if redis.call('INCR', key) > args.rate[1] then
    return 'rate_limited ' .. redis.call('PTTL', key)
  end
end

-- Adds to this second's slot in a ring of args.ring_seconds.
local function tally(counts)
  local second = math.floor(now_ms() / 1000)
  local slot = second % args.ring_seconds
  local sums = cjson.decode(redis.call('HGET', prefix .. 'traffic', slot) or '{}')
  if sums.second ~= second then sums = {second = second} end
  for outcome, count in pairs(counts) do sums[outcome] = (sums[outcome] or 0) + count end
  redis.call('HSET', prefix .. 'traffic', slot, cjson.encode(sums))
end
