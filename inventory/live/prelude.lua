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
  redis.call('UNLINK', prefix .. 'keys', prefix .. 'buyers', prefix .. 'results', prefix .. 'filter')
end

-- True if the claim was there. After a failover, its stream ID may belong to another buyer's claim.
-- The order ID '0' stands for a claim that could not be read.
local function delete_claim(stream_id, order_id)
  local found = redis.call('XRANGE', prefix .. 'claims', stream_id, stream_id)[1]
  if not found or (found[2][2] ~= order_id and order_id ~= '0') then return false end
  redis.call('XDEL', prefix .. 'claims', stream_id)
  return true
end

-- Why nobody may buy now, whatever the stock. Needs ends_ms, starts_ms, paused and ready_ms.
local function closed_reason(sale, now)
  if now >= sale.ends_ms then return 'ended' end
  if now < sale.starts_ms then return 'not_started' end
  if sale.paused == 1 then return 'paused' end
  if now < sale.ready_ms then return 'unavailable' end
end

-- Units that came back wait until the last sold-out lease has run out.
local function on_sale(sale, now)
  return now >= sale[LEASED_UNTIL] and sale.left or 0
end

-- Every change of the units left goes through here, since the waiting room must hear of both ends.
local function set_left(before, after)
  redis.call('HSET', state_key, 'left', after)
  if before > 0 and after <= 0 then
    redis.call('HINCRBY', state_key, 'round', 1)  -- The purchase URLs given so far lapse.
  elseif before <= 0 and after > 0 then
    redis.call('HSET', state_key, 'reopened_ms', now_ms())  -- No admissions were saved up till now.
  end
end

-- Counts an attempt against args.rate, in a window that starts at the buyer's first.
local function rate_refusal(route, buyer)
  local key = prefix .. 'rate:' .. route .. ':' .. buyer
  if redis.call('SET', key, '1', 'NX', 'EX', args.rate[2]) then return nil end
  if redis.call('INCR', key) > args.rate[1] then
    return 'rate_limited ' .. redis.call('PTTL', key)
  end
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
