-- The hash `records` has all that Redis knows of a sale's buyers. records.py reads the same format.
--
--   BUYER              -> "HELD PLACED MORE WIN": their units, their orders, and their first purchase
--   \0k DIGEST BUYER   -> the WIN of a later purchase, by its key. MORE is 1 if there are any
--   \0o ORDER BUYER    -> the same WIN, by its order ID
--
-- A WIN is "DIGEST ORDER WANTED TIME". TIME is when it won, in ms, or 0 if that no longer matters.
-- Nearly every buyer has one purchase, and so costs one field. No buyer's name has \0 in it.
-- keys: records
-- include prelude: prefix
-- include campaign: campaign_is_intact, add_to_campaign
local records
local function name_records() records = prefix .. 'records' end
name_records()
-- Only a load writes this field. A hash that was lost, and made again by a later write, lacks it.
local INTACT = ''

local function records_are_intact() return redis.call('HEXISTS', records, INTACT) == 1 and campaign_is_intact() end

local function parse_record(text)
  local held, placed, more, first = string.match(text or '0 0 0 ', '(%S+) (%S+) (%S+) (.*)')
  return {held = tonumber(held), placed = tonumber(placed), more = more, first = first}
end

local function read_record(buyer) return parse_record(redis.call('HGET', records, buyer)) end

local function write_record(buyer, record)
  local text = string.format('%d %d %s ', record.held, record.placed, record.more) .. record.first
  redis.call('HSET', records, buyer, text)
  return text
end

local function parse_win(text)
  local digest, order_id, wanted = string.match(text or '', '(%S+) (%S+) (%S+)')
  return digest and {digest = digest, order_id = order_id, wanted = wanted}
end

-- A retry must ask for the same as its first try did. This is the text by which they are compared.
local function wanted_text(quantity, variant, reference)
  if variant == 0 and reference == '' then return string.format('%d', quantity) end
  return string.format('%d/%d/%.16s', quantity, variant, redis.sha1hex(reference))
end

local function key_field(buyer, digest) return '\0k' .. digest .. buyer end
local function order_field(buyer, order_id) return '\0o' .. order_id .. ' ' .. buyer end

local function purchase_by_key(buyer, record, digest)
  local later = record.more == '1' and parse_win(redis.call('HGET', records, key_field(buyer, digest)))
  local first = parse_win(record.first)
  return later or (first and first.digest == digest and first)
end

local function purchase_by_id(buyer, record, order_id)
  local first = parse_win(record.first)
  if first and first.order_id == order_id then return first end
  return record.more == '1' and parse_win(redis.call('HGET', records, order_field(buyer, order_id)))
end

-- Adds a purchase to a record, which the caller then writes. With `is_failed`, the purchase does not
-- take its key away from another one.
local function remember(buyer, record, win, is_failed)
  if record.first == '' and record.more == '0' then
    record.first = win
    return
  end
  local purchase = parse_win(win)
  if not (is_failed and purchase_by_key(buyer, record, purchase.digest)) then
    redis.call('HSET', records, key_field(buyer, purchase.digest), win)
  end
  redis.call('HSET', records, order_field(buyer, purchase.order_id), win)
  record.more = '1'
end

local function add_to_buyer(buyer, units)
  local record = read_record(buyer)
  record.held = record.held + units
  write_record(buyer, record)
  add_to_campaign(buyer, units)
end

-- Says whether one more order of this quantity would be too much.
local function is_past_limit(sale, record, quantity)
  return record.held + quantity > sale.limit or (sale.max_orders > 0 and record.placed >= sale.max_orders)
end
