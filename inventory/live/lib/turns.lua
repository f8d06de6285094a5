-- The waiting room's keys, and what other scripts must know of its turns.
-- A buyer's *place* is their rank in `line`, from 0. waiting_room.lua has the rules.
-- keys: state, line, room
-- include prelude: prefix, state_key, LEASED_UNTIL
local TURN_MS = 10000
local MAX_POLL_S = 20
local line, room, UNNAMED
local gone    -- Places that were given up.
local leaves  -- Buyer -> how many places they have given up.
local wants   -- Buyer -> the variant that they have named.
local named   -- The variants that anyone has named.

-- Those who want the same variant share a *lane*, and so do those who have named none.
local function lane_of(variant)
  local suffix = variant and ':' .. variant or ''
  return {
    variant = tonumber(variant),
    turns = room .. ':turns' .. suffix,        -- Buyer -> the end of their turn, or 0 once they have bought.
    offers = room .. ':offers' .. suffix,      -- Place -> until when a turn is kept for it.
    returned = room .. ':returned' .. suffix,  -- Places that the frontier has passed, and that still wait.
  }
end

-- A script that has turned to another sale calls this again.
local function name_room_keys()
  line, room = prefix .. 'line', prefix .. 'room'
  gone, leaves, wants, named = room .. ':gone', room .. ':leaves', room .. ':wants', room .. ':named'
  UNNAMED = lane_of(false)
end
name_room_keys()

local function read_lanes()
  local lanes = {UNNAMED}
  for i, variant in ipairs(redis.call('SMEMBERS', named)) do lanes[i + 1] = lane_of(variant) end
  return lanes
end

-- The state remembers the sizes of the keys that hold the places, so the loss of one is noticed.
-- The room's other keys hold only turns, which may start anew.
local function room_sizes()
  return table.concat({redis.call('ZCARD', line), redis.call('ZCARD', gone), redis.call('HLEN', leaves),
    redis.call('HLEN', wants), redis.call('SCARD', named)}, ' ')
end
local function room_is_whole() return redis.call('HGET', state_key, 'room_sizes') == room_sizes() end
local function note_room_sizes() redis.call('HSET', state_key, 'room_sizes', room_sizes()) end

local function drop_room()
  for _, lane in ipairs(read_lanes()) do redis.call('UNLINK', lane.turns, lane.offers, lane.returned) end
  redis.call('UNLINK', line, room, gone, leaves, wants, named)
  for _, name in ipairs({'due', 'fresh', 'missed', 'served'}) do redis.call('UNLINK', room .. ':' .. name) end
end

-- The frontier is the first place that has not been reached yet.
local function read_frontier()
  return tonumber(redis.call('HGET', room, 'frontier')) or 0
end

local function count_unreached(frontier)
  return math.max(0, redis.call('ZCARD', line) - frontier) - redis.call('ZCOUNT', gone, frontier, '+inf')
end

local function count_waiting(frontier, lanes)
  local waiting = count_unreached(frontier)
  for _, lane in ipairs(lanes) do waiting = waiting + redis.call('ZCARD', lane.returned) end
  return waiting
end

-- Counts how many may have a turn at once, if each is to find their whole limit.
local function count_seats(sale, units) return math.max(1, math.floor(units / sale.limit)) end

local function count_seated(lane)
  return redis.call('ZCARD', lane.turns) + redis.call('ZCARD', lane.offers)
end

-- Says since when units have been on sale without a break.
local function selling_since_ms(sale)
  return math.max(sale.starts_ms, sale.reopened_ms, sale[LEASED_UNTIL])
end

-- Turns that were to end by the time returned are over, or none if it is negative. A turn starts
-- anew after a pause. In a room with one lane, it ends only when someone needs its seat.
local function turns_over_by(sale, frontier, now)
  local free = count_seats(sale, sale.left) - count_seated(UNNAMED)
  local is_one_lane = redis.call('EXISTS', named) == 0
  if is_one_lane and free >= math.min(1, count_waiting(frontier, {UNNAMED})) then return -1 end
  return now < selling_since_ms(sale) + TURN_MS and 0 or now
end

-- A turn in a variant's lane buys only that variant.
local function has_turn(buyer, variant, turns_over_ms)
  local ends_ms = redis.call('ZSCORE', UNNAMED.turns, buyer) or redis.call('ZSCORE', lane_of(variant).turns, buyer)
  return (tonumber(ends_ms) or -1) > turns_over_ms
end

local function has_named_none(buyer) return redis.call('ZSCORE', UNNAMED.turns, buyer) ~= false end

-- Counts those who have named this variant, and who have a turn or a seat that is kept for them.
local function count_promised(variant, turns_over_ms)
  local lane, live = lane_of(variant), string.format('(%.0f', math.max(0, turns_over_ms))
  return redis.call('ZCOUNT', lane.turns, live, '+inf') + redis.call('ZCOUNT', lane.offers, live, '+inf')
end

local function end_turn_with_a_purchase(buyer, variant)
  redis.call('ZADD', UNNAMED.turns, 'XX', 0, buyer)
  redis.call('ZADD', lane_of(variant).turns, 'XX', 0, buyer)
end

local function give_up_seat(lane, buyer, place)
  redis.call('ZREM', lane.turns, buyer)
  redis.call('ZREM', lane.offers, place)
  redis.call('ZREM', lane.returned, place)
end

-- A stand-in keeps the positions behind a place that was given up.
local function add_stand_in(score, place)
  redis.call('ZADD', line, score, '\0' .. place)
  redis.call('ZADD', gone, place, place)
end

local function give_up_place(buyer, place, draw_is_open)
  local score, lane = redis.call('ZSCORE', line, buyer), lane_of(redis.call('HGET', wants, buyer))
  redis.call('ZREM', line, buyer)
  redis.call('HDEL', wants, buyer)
  if draw_is_open then return end
  add_stand_in(score, place)
  give_up_seat(lane, buyer, place)
end
