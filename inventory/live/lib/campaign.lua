-- The hash `held` counts the units that each buyer holds in all the sales of a campaign.
-- A buyer who holds none has no field. A sale outside any campaign has no such hash.
-- Only a load writes the field '', so a hash that was lost and made again lacks it.
-- keys: held
-- include prelude: campaign_prefix
local campaign_held = campaign_prefix and campaign_prefix .. 'held'

local function campaign_is_intact()
  return not campaign_held or redis.call('HEXISTS', campaign_held, '') == 1
end

-- Counts the units that this buyer may still take in the campaign.
local function campaign_allowance(sale, buyer)
  if not campaign_held or sale.campaign_limit == 0 then return math.huge end
  return sale.campaign_limit - (redis.call('HGET', campaign_held, buyer) or 0)
end

local function add_to_campaign(buyer, units)
  if campaign_held and units ~= 0 and redis.call('HINCRBY', campaign_held, buyer, units) == 0 then
    redis.call('HDEL', campaign_held, buyer)
  end
end

-- Returns the units that each of these buyers holds; or nil outside a campaign; or false if they are lost.
local function read_campaign_counts(buyers)
  if not campaign_held then return nil end
  local stored, held = redis.call('HMGET', campaign_held, '', unpack(buyers)), {}
  for i = 1, #buyers do held[buyers[i]] = tonumber(stored[i + 1]) or 0 end
  return stored[1] and held
end

local function write_campaign_counts(held)
  local fields = {}
  for buyer, units in pairs(held) do
    if units > 0 then fields[#fields + 1], fields[#fields + 2] = buyer, string.format('%d', units) end
  end
  redis.call('HSET', campaign_held, unpack(fields))
end
