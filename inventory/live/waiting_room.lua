#!lua
-- The waiting room. `line` orders the buyers: by draw number if they came early, then by arrival.
-- Each free seat is offered to the first place whose buyer is still there. Safe to run twice.
-- args     requests: {{action: 'join', 'look' or 'leave'; buyer, standing, number: in the draw}, ...}
--          rate, max_places
-- Returns  for each, a refusal, 'ok' for one who left, or the fields of waiting_room.py's Place
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused', 'limit',
  'admit_rate', 'draw_closes_ms', 'reopened_ms', 'max_orders', 'requirement', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local LATE = 2 ^ 52  -- Above every draw number, and exact in a score.
local SECOND_TURN = 2 ^ 40  -- In `returned`, scores below this are places, and those above are times.
local MAX_POLL_S = 20
local ABSENT_AFTER_MS = 15000  -- Past the time at which a buyer was told to ask again.
local MAX_STEPS = 5000  -- Places looked at in one call.
local due = room .. ':due'        -- By place, 32 bits: the second at which its buyer is to ask again.
local served = room .. ':served'  -- By place, one bit: it has had a turn.
local now = now_ms()
local closed = closed_reason(sale, now)
local selling = not closed and on_sale(sale, now) > 0
local draw_is_open = now < sale.draw_closes_ms
local length = redis.call('ZCARD', line)

-- `credit` is the turns that admit_rate still allows. Before the start, places shift with each
-- newcomer, so `all_due_ms` stands in for `due`.
local stored = redis.call('HMGET', room, 'frontier', 'credit', 'credit_ms', 'all_due_ms')
local frontier, credit = tonumber(stored[1]) or 0, tonumber(stored[2]) or 1
local credit_ms, all_due_ms = tonumber(stored[3]) or 0, tonumber(stored[4]) or 0
local anyone_waited = count_waiting(frontier) > 0
local attempts = attempts_of('room', buyers_of(args.requests), now)
local here = {}  -- The places of this call's buyers.

local function is_at_limit(buyer) return is_past_limit(sale, read_record(buyer), 1) end

local function join(buyer, number)
  redis.call('ZADD', line, draw_is_open and number or string.format('%.0f', LATE + length), buyer)
  length = length + 1
  return redis.call('ZRANK', line, buyer)
end

-- One who was passed over is next. One who has had a turn goes behind all who have not.
local function come_back(buyer, place)
  if is_at_limit(buyer) then
    give_up_seat(buyer, place)
  elseif not (redis.call('ZSCORE', turns, buyer) or redis.call('ZSCORE', offers, place)) then
    redis.call('ZADD', returned, 'NX', redis.call('GETBIT', served, place) == 1 and now or place, place)
  end
end

-- Returns the final answer, or nil if that is the buyer's place.
local function receive(i, request)
  local action, buyer = request.action, request.buyer
  local refused = action ~= 'leave' and eligibility_refusal(sale, request.standing) or attempts.count(i)
  if refused then return refused end
  if closed == 'ended' or closed == 'unavailable' then return closed end
  local place = redis.call('ZRANK', line, buyer)
  if action == 'leave' then
    if place then give_up_place(buyer, place, draw_is_open) end
    if place and not draw_is_open then redis.call('HINCRBY', leaves, buyer, 1) end
    length = redis.call('ZCARD', line)
    return 'ok'
  end
  if not place and action == 'look' then return 'not_found' end
  -- After the draw, a place that is given up stays in the line, so each buyer may take only a few.
  if not place and (tonumber(redis.call('HGET', leaves, buyer)) or 0) >= args.max_places then
    return 'too_many_places'
  end
  place = place or join(buyer, request.number)
  here[place] = true
  if place < frontier then come_back(buyer, place) end
  return nil, place
end

-- Takes the place whose turn is next, if there is one.
local function take_next(anyone_returned)
  local first = anyone_returned and redis.call('ZRANGE', returned, 0, 0, 'WITHSCORES') or {}
  if first[1] and (tonumber(first[2]) < SECOND_TURN or frontier >= length) then
    redis.call('ZREM', returned, first[1])
    return tonumber(first[1])
  elseif frontier < length then
    frontier = frontier + 1
    return frontier - 1
  end
end

-- Keeps a seat for this place, unless its buyer is absent.
local function offer(place)
  local due_ms = here[place] and now or 1000 * redis.call('BITFIELD', due, 'GET', 'u32', '#' .. place)[1]
  due_ms = math.max(due_ms, all_due_ms, selling_since_ms(sale))
  if now >= due_ms + ABSENT_AFTER_MS or redis.call('ZSCORE', gone, place) then return false end
  redis.call('ZADD', offers, math.min(math.max(due_ms, now) + TURN_MS, due_ms + ABSENT_AFTER_MS), place)
  return true
end

-- Returns true if it had to stop among absent buyers.
local function fill_seats()
  local since_ms = selling_since_ms(sale)
  credit = credit + math.max(0, now - math.max(credit_ms, since_ms)) * sale.admit_rate / 1000
  -- An empty room saves up one turn and no more, so a lull is not followed by a burst.
  if not anyone_waited then credit = math.min(credit, 1) end
  if now >= since_ms + TURN_MS then redis.call('ZREMRANGEBYSCORE', offers, 0, now) end
  redis.call('ZREMRANGEBYSCORE', turns, 0, turns_over_by(sale, frontier, now))
  local free, steps = count_free_seats(sale), 0
  local anyone_returned = redis.call('ZCARD', returned) > 0
  while free > 0 and credit >= 1 and steps < MAX_STEPS do
    local place = take_next(anyone_returned)
    if not place then break end
    if offer(place) then free, credit = free - 1, credit - 1 end
    steps = steps + 1
  end
  credit = math.min(credit, sale.admit_rate)  -- Nor does waiting for a seat save up more than this.
  return steps == MAX_STEPS
end

local answers, places = {}, {}
for i, request in ipairs(args.requests) do answers[i], places[i] = receive(i, request) end
attempts.store()
local is_skipping = selling and fill_seats()
local seats, free_seats = count_seats(sale), math.max(0, count_free_seats(sale))
local drawn = draw_is_open and 0 or redis.call('ZCOUNT', line, 0, string.format('(%.0f', LATE))
local passed_over = redis.call('ZCOUNT', returned, 0, SECOND_TURN)
local anyone_gone = redis.call('ZCARD', gone) > 0

-- The time that is left of this buyer's turn, which begins now if a seat was kept for them.
local function take_turn(buyer, place)
  local ends_ms = tonumber(redis.call('ZSCORE', turns, buyer))
  if not ends_ms then
    if redis.call('ZCARD', turns) >= seats or redis.call('ZREM', offers, place) == 0 then return nil end
    redis.call('SETBIT', served, place, 1)
  elseif ends_ms > 0 then
    ends_ms = math.max(ends_ms, selling_since_ms(sale) + TURN_MS)
    if ends_ms > now then return ends_ms - now end
  end
  redis.call('ZADD', turns, now + TURN_MS, buyer)  -- New, or run out while nobody needed the seat.
  return TURN_MS
end

local function count_ahead(buyer, place)
  if place >= frontier then
    local left_the_line = anyone_gone and redis.call('ZCOUNT', gone, frontier, place) or 0
    return passed_over + place - frontier - left_the_line
  end
  come_back(buyer, place)  -- Their turn may have ended in this call.
  local rank = redis.call('ZRANK', returned, place) or 0
  if rank < passed_over or not redis.call('ZSCORE', returned, place) then return rank end
  return rank + count_waiting(frontier) - redis.call('ZCARD', returned)
end

local function poll_after_s(wait_ms) return math.min(MAX_POLL_S, math.max(1, math.floor(wait_ms / 2000))) end

-- Returns state, position, buyers ahead, wait in ms and seconds until the next poll.
local function describe(buyer, place)
  if closed == 'not_started' then
    local wait_ms = sale.starts_ms - now
    all_due_ms = math.max(all_due_ms, now + 1000 * poll_after_s(wait_ms))
    return 'waiting', 0, 0, wait_ms, poll_after_s(wait_ms)
  end
  local is_passed = place < frontier
  if is_passed and is_at_limit(buyer) then
    give_up_seat(buyer, place)
    return on_sale(sale, now) > 0 and 'limit_reached' or 'sold_out', place + 1, 0, 0, MAX_POLL_S
  end
  local turn_ms = is_passed and selling and take_turn(buyer, place)
  local ahead = turn_ms and 0 or count_ahead(buyer, place)
  -- Polls go by the soonest that the turn can come, and the estimate by turns that run their time.
  local soonest_ms = math.ceil(math.max(0, ahead + 1 - credit) * 1000 / sale.admit_rate)
  local poll_s = is_skipping and 1 or poll_after_s(soonest_ms)
  redis.call('BITFIELD', due, 'SET', 'u32', '#' .. place, math.ceil(now / 1000) + poll_s)
  if turn_ms then return 'admitted', place + 1, 0, turn_ms, 1 end
  local wait_ms = math.max(soonest_ms, TURN_MS * math.ceil((ahead + 1 - free_seats) / seats))
  return on_sale(sale, now) > 0 and 'waiting' or 'sold_out', place + 1, ahead, wait_ms, poll_s
end

for i, request in ipairs(args.requests) do
  if places[i] and anyone_gone and redis.call('ZSCORE', gone, places[i]) then
    answers[i] = 'not_found'  -- A later request of this call gave it up.
  elseif places[i] then
    local facts = {sale.paused, draw_is_open and 1 or 0, places[i] < drawn and 1 or 0}
    answers[i] = {facts, describe(request.buyer, places[i])}
  end
end
redis.call('HSET', room, 'frontier', frontier, 'credit', credit, 'credit_ms', now,
  'all_due_ms', all_due_ms)
return answers
