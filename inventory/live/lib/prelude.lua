-- This is put before every script that works on one sale. keys.py lists the keys.
-- KEYS[1] is the sale's state hash. Its other keys share the prefix, and so the Cluster slot.
-- ARGV[1] is JSON. Order IDs travel as strings, because Lua's numbers would round them.
-- keys: state, chain, sale, card
local state_key = KEYS[1]
local prefix = string.sub(state_key, 1, -#'state:4' - 1)
local args = cjson.decode(ARGV[1])

-- The sales of a campaign share a slot of the Cluster, and a chain. Any other keeps its chain in its state.
local campaign_prefix, own_id = string.match(prefix, '^(.*}:)sale:(%d+):$')
local chain_key = campaign_prefix and campaign_prefix .. 'chain' or state_key
local tail = (campaign_prefix or prefix) .. 'tail'
-- `loaded` is the link at which a load began. A sale from before its campaign's last load is out of date.
local loaded_since = campaign_prefix and (tonumber(redis.call('HGET', chain_key, 'loaded')) or math.huge) or 0

-- From here on, the script works on this sale, which is on its chain.
local function turn_to_sale(sale_id)
  if not campaign_prefix then return end
  own_id, prefix = sale_id, campaign_prefix .. 'sale:' .. sale_id .. ':'
  state_key = prefix .. 'state:4'
end

local LEASED_UNTIL = 'leased_until_ms'

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Returns the sale's terms, with the fields that are named after 'loaded' and 'terms'; or nil unless it is loaded.
-- state.py's encode_settings lists the terms. `decode` turns their JSON into a table.
local function read_sale_by(decode, names)
  local values, tonumber = redis.call('HMGET', state_key, unpack(names)), tonumber
  if (tonumber(values[1]) or -1) < loaded_since or not values[2] then return nil end
  local sale = decode(values[2])
  for i = 3, #names do
    local value = values[i]
    sale[names[i]] = value and tonumber(value) or value or nil
  end
  return sale
end

local function read_sale(...) return read_sale_by(cjson.decode, {'loaded', 'terms', ...}) end

-- A script that finds the sale damaged or out of date closes it, so that it is rebuilt.
local function close_sale()
  redis.call('HDEL', state_key, 'loaded')
  return 'missing'
end

local function write_settings(settings)
  for name, value in pairs(settings.fields) do redis.call('HSET', state_key, name, value) end
  redis.call('SET', prefix .. 'card', settings.public)
end

-- Gives the sale the times of the slot that is running, or else of the next. The term `slots` has each
-- one's start, its end, and the units that are withheld until the next begins.
local function follow_slots(sale, now)
  sale.withheld, sale.slot_ends_ms = 0, math.huge
  for _, slot in ipairs(sale.slots) do
    if now >= slot[1] then sale.withheld = slot[3] end
    sale.starts_ms, sale.slot_ends_ms = slot[1], slot[2]
    if now < slot[2] then return end
  end
end

-- Says why nobody may buy now, whatever the stock.
local function closed_by_settings(sale, now)
  if now >= sale.ends_ms then return 'ended' end
  if now < sale.starts_ms then return 'not_started' end
  if sale.paused == 1 then return 'paused' end
end

-- A sale also stays closed while a flag may still say so, and for a moment after a rebuild. This
-- needs ready_ms, closed_ms and closed_as.
local function closed_reason(sale, now)
  return closed_by_settings(sale, now) or (now < (sale.closed_ms or 0) and sale.closed_as)
    or (now < sale.ready_ms and 'unavailable')
end

local function released_units(sale) return math.max(0, sale.left - (sale.withheld or 0)) end

-- Units that came back are not on sale until the last sold-out lease has run out.
local function on_sale(sale, now)
  return now >= sale[LEASED_UNTIL] and released_units(sale) or 0
end

-- Says why this buyer may not buy. `eligibility` is 'blocked', or the presale's requirement that the
-- gate found met. The refusal names the sale's requirement, in case the gate knew another.
local function eligibility_refusal(sale, eligibility)
  if eligibility == 'blocked' then return 'not_eligible' end
  if sale.requirement ~= '' and eligibility ~= sale.requirement then return 'not_eligible ' .. sale.requirement end
end
