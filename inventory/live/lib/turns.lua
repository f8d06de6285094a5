-- The waiting room's keys, and what other scripts must know of its turns.
-- A buyer's *place* is their rank in `line`, from 0. waiting_room.lua has the rules.
local TURN_MS = 10000
local line, room = prefix .. 'line', prefix .. 'room'
local turns = room .. ':turns'        -- Buyer -> the end of their turn, or 0 once they have bought.
local offers = room .. ':offers'      -- Place -> until when a turn is kept for it.
local returned = room .. ':returned'  -- Places that the frontier has passed, and that wait again.
local gone = room .. ':gone'          -- Places that were given up.
local leaves = room .. ':leaves'      -- Buyer -> how many places they have given up.

-- The frontier is the first place that has not been reached yet.
local function read_frontier()
  return tonumber(redis.call('HGET', room, 'frontier')) or 0
end

local function count_waiting(frontier)
  return math.max(0, redis.call('ZCARD', line) - frontier) + redis.call('ZCARD', returned)
    - redis.call('ZCOUNT', gone, frontier, '+inf')
end

-- Counts how many may have a turn at once, if each is to find their whole limit.
local function count_seats(sale) return math.max(1, math.floor(sale.left / sale.limit)) end

local function count_free_seats(sale)
  return count_seats(sale) - redis.call('ZCARD', turns) - redis.call('ZCARD', offers)
end

-- Says since when units have been on sale without a break.
local function selling_since_ms(sale)
  return math.max(sale.starts_ms, sale.reopened_ms, sale[LEASED_UNTIL])
end

-- Turns that were to end by the time returned are over, or none if it is negative. A turn ends
-- only when someone needs its seat, and starts anew after a pause.
local function turns_over_by(sale, frontier, now)
  if count_free_seats(sale) >= math.min(1, count_waiting(frontier)) then return -1 end
  return now < selling_since_ms(sale) + TURN_MS and 0 or now
end

local function has_turn(buyer, turns_over_ms)
  return (tonumber(redis.call('ZSCORE', turns, buyer)) or -1) > turns_over_ms
end

-- The keys of `winners` are the buyers whose turn has ended in a purchase.
local function end_turns(winners)
  for buyer in pairs(winners) do redis.call('ZADD', turns, 'XX', 0, buyer) end
end

local function give_up_seat(buyer, place)
  redis.call('ZREM', turns, buyer)
  redis.call('ZREM', offers, place)
  redis.call('ZREM', returned, place)
end

local function give_up_place(buyer, place, draw_is_open)
  local score = redis.call('ZSCORE', line, buyer)
  redis.call('ZREM', line, buyer)
  if draw_is_open then return end
  redis.call('ZADD', line, score, '\0' .. place)  -- A stand-in keeps the positions behind it.
  redis.call('ZADD', gone, place, place)
  give_up_seat(buyer, place)
end
