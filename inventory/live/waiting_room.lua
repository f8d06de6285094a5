#!lua
-- The waiting room. `line` orders the buyers: by draw number if they came early, then by arrival.
-- A frontier moves along it at admit_rate while units are on sale. Safe to run twice.
-- args     requests: {{buyer, draw number or '' to only look}, ...}, rate
-- Returns  for each, {state, position or 0, buyers ahead, wait in ms, round} or a refusal
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused',
  'round', 'admit_rate', 'draw_closes_ms', 'reopened_ms')
if not sale then return 'missing' end
local LATE = 2 ^ 52  -- Above every draw number, and exact in a score.
local HEAD_START_MS = 5000  -- For the last one waiting to buy, before second turns begin.
local now, line, room = now_ms(), prefix .. 'line', prefix .. 'room'
local served, spent = room .. ':served', room .. ':spent'
local closed = closed_reason(sale, now)
local selling = not closed and on_sale(sale, now) > 0

-- `admitted` is the frontier: so many places, from the front, have been let in. It has a fraction.
-- By place, `served` marks those who were given a purchase URL, and `spent` those whose URL has
-- lapsed in a sell-out. They get a second turn, from second_turn_ms, once all others have had one.
local stored = redis.call('HMGET', room, 'admitted', 'at_ms', 'round', 'second_turn_ms')
local admitted, moved_at_ms = tonumber(stored[1]) or 1, tonumber(stored[2]) or 0
local last_round, second_turn_ms = tonumber(stored[3]), tonumber(stored[4]) or 0
local length = redis.call('ZCARD', line)

local function start_round()
  redis.call('BITOP', 'OR', spent, spent, served)
  second_turn_ms = 0
end

local function move_frontier()
  -- Only time in which units were on sale counts.
  local since_ms = math.max(moved_at_ms, sale.starts_ms, sale.reopened_ms, sale[LEASED_UNTIL])
  local places = math.max(0, now - since_ms) * sale.admit_rate / 1000
  -- An empty room saves up one place and no more, so a lull is not followed by a burst.
  admitted = math.min(length + 1, admitted + places)
end

local function schedule_second_turns()
  local someone_has_a_first_turn = redis.call('BITCOUNT', spent) < length
  second_turn_ms = someone_has_a_first_turn and now + HEAD_START_MS or now
end

if last_round ~= sale.round then start_round() end
if selling then
  move_frontier()
  if second_turn_ms == 0 and admitted >= length then schedule_second_turns() end
end
redis.call('HSET', room, 'admitted', admitted, 'at_ms', now, 'round', sale.round,
  'second_turn_ms', second_turn_ms)

local function place(buyer, number)
  local rank = redis.call('ZRANK', line, buyer)
  if rank or number == '' then return rank end
  if now >= sale.draw_closes_ms then number = string.format('%.0f', LATE + length) end
  redis.call('ZADD', line, number, buyer)
  length = length + 1
  return redis.call('ZRANK', line, buyer)
end

local function wait_ms(places) return math.ceil(math.max(0, places) * 1000 / sale.admit_rate) end

local function answer(buyer, number)
  local refused = rate_refusal('room', buyer)
  if refused then return refused end
  if closed == 'ended' or closed == 'unavailable' then return closed end
  local rank = place(buyer, number)
  if not rank then return 'not_found' end
  if closed == 'not_started' then return {'waiting', 0, 0, sale.starts_ms - now, 0} end
  local ahead, wait = math.max(0, rank - math.floor(admitted)), wait_ms(rank + 1 - admitted)
  if redis.call('GETBIT', spent, rank) == 1 then
    ahead = math.max(0, length - math.floor(admitted))
    local turn_ms = second_turn_ms > 0 and second_turn_ms or now + wait_ms(ahead) + HEAD_START_MS
    wait = math.max(0, turn_ms + wait_ms(rank) - now)
  end
  if on_sale(sale, now) == 0 then return {'sold_out', rank + 1, ahead, wait, 0} end
  if wait > 0 or closed then return {'waiting', rank + 1, ahead, wait, 0} end
  redis.call('SETBIT', served, rank, 1)
  return {'admitted', rank + 1, 0, 0, sale.round}
end

local answers = {}
for i, request in ipairs(args.requests) do answers[i] = answer(request[1], request[2]) end
return answers
