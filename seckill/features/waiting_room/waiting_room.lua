#!lua
-- The waiting room. `line` orders the buyers: by draw number if they came early, then by arrival.
-- Each free seat is offered to the first place that may use it, and whose buyer is still there. A
-- repeat of this script changes nothing that the buyer's own repeat would not.
-- args     requests: {{action, buyer, eligibility, number: in the draw, variant}, ...}
--            The action is 'join', 'look', 'peek' or 'leave'. One who peeks does not count as there.
--            One who joins names a variant, or false for none, or else keeps what they had named.
--          head, link, rate, max_places, max_fresh_turns
-- Returns  for each, a refusal, 'ok' for one who left, or the fields of room.py's Place;
--          and the chain's position
-- include prelude: read_sale, LEASED_UNTIL, args, close_sale, now_ms, closed_reason, on_sale, eligibility_refusal
-- include turns: room_is_whole, room, line, read_lanes, count_waiting, count_seats, named, lane_of, wants,
--   give_up_seat, give_up_place, leaves, UNNAMED, selling_since_ms, gone, TURN_MS, turns_over_by, count_seated,
--   note_room_sizes, count_unreached, MAX_POLL_S
-- include counts: variant_on_sale
-- include attempts: attempts_of, buyers_of
-- include campaign: campaign_allowance
-- include chain: confirm, add_link, part_of, position_of
-- include records: is_past_limit, read_record
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'reopened_ms', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local chain = room_is_whole() and confirm(args.head)
if not chain then return close_sale() end
local LATE = 2 ^ 52  -- Above every draw number, and exact in a score.
local SECOND_TURN = 2 ^ 40  -- In `returned`, scores below this are places, and those above are times.
local ABSENT_AFTER_MS = 15000  -- Past the time at which a buyer was told to ask again.
local MAX_STEPS = 5000  -- Places looked at in one call.
local due = room .. ':due'        -- By place, 32 bits: the second at which its buyer is to ask again.
local served = room .. ':served'  -- By place, one bit: it has had a turn.
local missed = room .. ':missed'  -- By place, one bit: its last turn passed without a purchase.
local fresh = room .. ':fresh'    -- Place -> how often a change of variant gave it a first turn again.
local now = now_ms()
local closed = closed_reason(sale, now)
local draw_is_open = now < sale.draw_closes_ms
local length = redis.call('ZCARD', line)

-- `credit` is the turns that admit_rate still allows. Before the start, places shift with each
-- newcomer, so `all_due_ms` stands in for `due`.
local stored = redis.call('HMGET', room, 'frontier', 'credit', 'credit_ms', 'all_due_ms')
local frontier, credit = tonumber(stored[1]) or 0, tonumber(stored[2]) or 1
local credit_ms, all_due_ms = tonumber(stored[3]) or 0, tonumber(stored[4]) or 0
local lanes, lanes_by_variant = read_lanes(), {}
local anyone_waited = count_waiting(frontier, lanes) > 0
local attempts = attempts_of('room', buyers_of(args.requests), now)
local here = {}  -- The places of this call's buyers.
local changes = {}  -- The link's rows. Each has the fields of journal/places.py's Change.

local function note_change(buyer, state, variant, score)
  score = score or string.format('%.0f', redis.call('ZSCORE', line, buyer))
  changes[#changes + 1] = {buyer, score, variant or cjson.null, state}
end

local function measure(lane)
  lanes_by_variant[lane.variant or false] = lane
  lane.units = lane.variant and variant_on_sale(sale, lane.variant, now) or on_sale(sale, now)
  lane.seats = count_seats(sale, lane.variant and lane.units or sale.left)
  if lane.variant and lane.units == 0 then redis.call('UNLINK', lane.turns) end  -- A sell-out ends them.
end
for _, lane in ipairs(lanes) do measure(lane) end

local function lane_for(variant)
  if not lanes_by_variant[variant] then
    redis.call('SADD', named, variant)
    lanes[#lanes + 1] = lane_of(variant)
    measure(lanes[#lanes])
  end
  return lanes_by_variant[variant]
end

local function lane_wanted_by(buyer)
  return lane_for(#lanes > 1 and tonumber(redis.call('HGET', wants, buyer)) or false)
end

local function is_at_limit(buyer)
  return is_past_limit(sale, read_record(buyer), 1) or campaign_allowance(sale, buyer) < 1
end

local function join(buyer, number)
  local score = draw_is_open and number or string.format('%.0f', LATE + length)
  redis.call('ZADD', line, score, buyer)
  note_change(buyer, 'held', false, score)
  length = length + 1
  return redis.call('ZRANK', line, buyer)
end

-- One who was passed over is next. One who has had a turn goes behind all who have not.
local function score_of(place) return redis.call('GETBIT', served, place) == 1 and now or place end

local function has_dropped_out(lane, buyer, place)
  return not (redis.call('ZSCORE', lane.returned, place) or redis.call('ZSCORE', lane.turns, buyer)
    or redis.call('ZSCORE', lane.offers, place))
end

local function come_back(lane, buyer, place)
  local record = read_record(buyer)
  if is_at_limit(buyer) then return give_up_seat(lane, buyer, place) end
  local seat_is_gone = lane.units == 0 and redis.call('ZREM', lane.offers, place) == 1
  if has_dropped_out(lane, buyer, place) then
    redis.call('ZADD', lane.returned, score_of(place), place)
    if record.placed == 0 and not seat_is_gone then redis.call('SETBIT', missed, place, 1) end
  end
end

-- A buyer keeps their place in the new lane. A turn that they could not use does not count against
-- them, but only a few times, or they could keep a seat for ever by changing back and forth.
local function change_lane(buyer, place, variant)
  local old, new = lane_wanted_by(buyer), lane_for(variant)
  if old == new then return end
  if variant then redis.call('HSET', wants, buyer, variant) else redis.call('HDEL', wants, buyer) end
  note_change(buyer, 'held', variant)
  if place >= frontier then return end
  local is_in_turn = (tonumber(redis.call('ZSCORE', old.turns, buyer)) or 0) > now
  local was_in_vain = redis.call('GETBIT', served, place) == 1 and (is_in_turn or old.units == 0)
  if was_in_vain and read_record(buyer).placed == 0
      and redis.call('HINCRBY', fresh, place, 1) <= args.max_fresh_turns then
    redis.call('SETBIT', served, place, 0)
  end
  give_up_seat(old, buyer, place)
  redis.call('ZADD', new.returned, score_of(place), place)
end

-- Returns the final answer, or nil and the buyer's place.
local function receive(i, request)
  local action, buyer = request.action, request.buyer
  local refused = action ~= 'leave' and eligibility_refusal(sale, request.eligibility) or attempts.count(i)
  if refused then return refused end
  if closed == 'ended' or closed == 'unavailable' then return closed end
  local place = redis.call('ZRANK', line, buyer)
  if action == 'leave' then
    if not place then return 'ok' end
    note_change(buyer, draw_is_open and 'withdrawn' or 'given_up')
    give_up_place(buyer, place, draw_is_open)
    if not draw_is_open then redis.call('HINCRBY', leaves, buyer, 1) end
    length = redis.call('ZCARD', line)
    return 'ok'
  end
  if not place and action ~= 'join' then return 'not_found' end
  if action == 'peek' then return nil, place end
  -- After the draw, a place that is given up stays in the line, so each buyer may take only a few.
  if not place and (tonumber(redis.call('HGET', leaves, buyer)) or 0) >= args.max_places then
    return 'too_many_places'
  end
  place = place or join(buyer, request.number)
  here[place] = true
  if request.variant ~= nil then change_lane(buyer, place, request.variant) end
  if place < frontier then come_back(lane_wanted_by(buyer), buyer, place) end
  return nil, place
end

-- Once anyone names a variant, the frontier runs to the end of the line, and leaves each place in its
-- lane. So the first of each lane can be found at once. Returns true if it had to stop on the way.
local function sort_into_lanes()
  if frontier >= length then return false end
  local buyers = redis.call('ZRANGE', line, frontier, frontier + MAX_STEPS - 1)
  for i, variant in ipairs(redis.call('HMGET', wants, unpack(buyers))) do
    local is_stand_in = string.byte(buyers[i]) == 0
    if not is_stand_in then redis.call('ZADD', lane_for(tonumber(variant) or false).returned, frontier, frontier) end
    frontier = frontier + 1
  end
  return frontier < length
end

local function read_first(lane)
  local first = redis.call('ZRANGE', lane.returned, 0, 0, 'WITHSCORES')
  lane.first, lane.first_score = tonumber(first[1]), tonumber(first[2])
end

-- Takes the first place of the lanes that have a free seat, if there is one, and returns it with its lane.
local function take_next()
  local best
  for _, lane in ipairs(lanes) do
    if lane.free > 0 and lane.first and not (best and best.first_score <= lane.first_score) then best = lane end
  end
  if best and (best.first_score < SECOND_TURN or frontier >= length) then
    local place = best.first
    redis.call('ZREM', best.returned, place)
    read_first(best)
    return place, best
  elseif #lanes == 1 and frontier < length then
    frontier = frontier + 1
    return frontier - 1, UNNAMED
  end
end

-- Keeps a seat for this place, unless its buyer is absent.
local function offer(lane, place)
  local due_ms = here[place] and now or 1000 * redis.call('BITFIELD', due, 'GET', 'u32', '#' .. place)[1]
  due_ms = math.max(due_ms, all_due_ms, selling_since_ms(sale))
  if now >= due_ms + ABSENT_AFTER_MS or redis.call('ZSCORE', gone, place) then return false end
  redis.call('ZADD', lane.offers, math.min(math.max(due_ms, now) + TURN_MS, due_ms + ABSENT_AFTER_MS), place)
  return true
end

-- Ends what has run out, and returns the seats that are then free in the whole room. Those who named
-- no variant may buy any, so their seats count against all the others.
local function free_seats(since_ms)
  for _, lane in ipairs(lanes) do
    if now >= since_ms + TURN_MS then redis.call('ZREMRANGEBYSCORE', lane.offers, 0, now) end
  end
  local turns_over_ms, named_seats, seated = turns_over_by(sale, frontier, now), 0, 0
  for _, lane in ipairs(lanes) do
    redis.call('ZREMRANGEBYSCORE', lane.turns, 0, turns_over_ms)
    lane.free = 0
    if lane.units > 0 then
      lane.free = lane.seats - count_seated(lane)
      seated, named_seats = seated + lane.seats - lane.free, named_seats + (lane.variant and lane.seats or 0)
      read_first(lane)
    end
  end
  return math.max(UNNAMED.seats, named_seats) - seated
end

-- Returns true if it had to stop among absent buyers.
local function fill_seats()
  local since_ms = selling_since_ms(sale)
  credit = credit + math.max(0, now - math.max(credit_ms, since_ms)) * sale.admit_rate / 1000
  -- An empty room saves up one turn and no more, so a lull is not followed by a burst.
  if not anyone_waited then credit = math.min(credit, 1) end
  local free, steps = free_seats(since_ms), 0
  while free > 0 and credit >= 1 and steps < MAX_STEPS do
    local place, lane = take_next()
    if not place then break end
    if offer(lane, place) then free, lane.free, credit = free - 1, lane.free - 1, credit - 1 end
    steps = steps + 1
  end
  credit = math.min(credit, sale.admit_rate)  -- Nor does waiting for a seat save up more than this.
  return steps == MAX_STEPS
end

local answers, places = {}, {}
for i, request in ipairs(args.requests) do answers[i], places[i] = receive(i, request) end
if #changes > 0 then
  add_link(chain, 'places', {part_of(#changes, '', cjson.encode(changes))})
  note_room_sizes()
end
attempts.store()
local is_hurrying = #lanes > 1 and not draw_is_open and sort_into_lanes()
if not closed and UNNAMED.units > 0 then is_hurrying = fill_seats() or is_hurrying end
local drawn = draw_is_open and 0 or redis.call('ZCOUNT', line, 0, string.format('(%.0f', LATE))
local anyone_gone = redis.call('ZCARD', gone) > 0
for _, lane in ipairs(lanes) do
  lane.free = math.max(0, lane.seats - count_seated(lane))
  lane.has_returned = redis.call('EXISTS', lane.returned) == 1
end

-- The time that is left of this buyer's turn, which begins now if a seat was kept for them.
local function take_turn(lane, buyer, place, is_peeking)
  local ends_ms = tonumber(redis.call('ZSCORE', lane.turns, buyer))
  if ends_ms and ends_ms > 0 then
    local left_ms = math.max(ends_ms, selling_since_ms(sale) + TURN_MS) - now
    if left_ms > 0 then return left_ms end
  end
  if is_peeking then return nil end
  if not ends_ms then
    if redis.call('ZCARD', lane.turns) >= lane.seats or redis.call('ZREM', lane.offers, place) == 0 then return nil end
    redis.call('SETBIT', served, place, 1)
    if redis.call('GETBIT', missed, place) == 1 then redis.call('SETBIT', missed, place, 0) end
  end
  redis.call('ZADD', lane.turns, now + TURN_MS, buyer)  -- New, or run out while nobody needed the seat.
  return TURN_MS
end

-- Counts those who wait before this place, and who may buy what its buyer wants.
local function count_ahead(lane, place)
  local score, ahead = place, 0
  if place >= frontier then
    ahead = place - frontier - (anyone_gone and redis.call('ZCOUNT', gone, frontier, place) or 0)
  elseif redis.call('ZSCORE', lane.offers, place) then
    return 0
  else
    score = tonumber(redis.call('ZSCORE', lane.returned, place)) or score_of(place)
    if score >= SECOND_TURN then ahead = count_unreached(frontier) end
  end
  for _, rival in ipairs(lane.variant and {lane, UNNAMED} or lanes) do
    if rival.has_returned then ahead = ahead + redis.call('ZCOUNT', rival.returned, 0, string.format('(%.0f', score)) end
  end
  return ahead
end

local function poll_after_s(wait_ms) return math.min(MAX_POLL_S, math.max(1, math.floor(wait_ms / 2000))) end

-- Returns state, position, buyers ahead, wait in ms and seconds until the next poll.
local function describe(lane, buyer, place, is_peeking)
  if closed == 'not_started' then
    local wait_ms = sale.starts_ms - now
    all_due_ms = math.max(all_due_ms, now + 1000 * poll_after_s(wait_ms))
    return 'waiting', 0, 0, wait_ms, poll_after_s(wait_ms)
  end
  local is_passed = place < frontier
  if is_passed and is_at_limit(buyer) then
    give_up_seat(lane, buyer, place)
    return UNNAMED.units > 0 and 'limit_reached' or 'sold_out', place + 1, 0, 0, MAX_POLL_S
  end
  local turn_ms = is_passed and not closed and lane.units > 0 and take_turn(lane, buyer, place, is_peeking)
  if is_passed and not (turn_ms or is_peeking) then
    come_back(lane, buyer, place)  -- Their turn may have ended in this call.
  end
  local ahead = turn_ms and 0 or count_ahead(lane, place)
  -- Polls go by the soonest that the turn can come, and the estimate by turns that run their time.
  local soonest_ms = math.ceil(math.max(0, ahead + 1 - credit) * 1000 / sale.admit_rate)
  local poll_s = is_hurrying and 1 or poll_after_s(soonest_ms)
  if not is_peeking then redis.call('BITFIELD', due, 'SET', 'u32', '#' .. place, math.ceil(now / 1000) + poll_s) end
  if turn_ms then return 'admitted', place + 1, 0, turn_ms, 1 end
  local wait_ms = math.max(soonest_ms, TURN_MS * math.ceil((ahead + 1 - lane.free) / lane.seats))
  return lane.units > 0 and 'waiting' or 'sold_out', place + 1, ahead, wait_ms, poll_s
end

local function has_missed_a_turn(lane, buyer, place, is_peeking)
  return place < frontier and (redis.call('GETBIT', missed, place) == 1
    or is_peeking and has_dropped_out(lane, buyer, place) and read_record(buyer).placed == 0)
end

for i, request in ipairs(args.requests) do
  local buyer, place, is_peeking = request.buyer, places[i], request.action == 'peek'
  if place and anyone_gone and redis.call('ZSCORE', gone, place) then
    answers[i] = 'not_found'  -- A later request of this call gave it up.
  elseif place then
    local lane = lane_wanted_by(buyer)
    local figures = {describe(lane, buyer, place, is_peeking)}
    local others_left = lane.units == 0 and UNNAMED.units > 0 and not closed
    local facts = {sale.paused == 1, draw_is_open, place < drawn, others_left, has_missed_a_turn(lane, buyer, place, is_peeking)}
    answers[i] = {figures, facts, lane.variant}  -- Redis sends true as 1, and false as nil.
  end
end
redis.call('HSET', room, 'frontier', frontier, 'credit', credit, 'credit_ms', now,
  'all_due_ms', all_due_ms)
return {answers, position_of(chain)}
