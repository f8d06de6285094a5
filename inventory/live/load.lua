#!lua
-- Does one numbered step of a load. Until the last, the sale counts as missing. A step is refused if
-- it is repeated, or if Redis has lost anything that the steps before it wrote.
-- args     token, step, lease_ms and joins, as for begin_load.lua; and one of these:
--          purchases: by turns a purchase's buyer, and the record that it alone would give them
--          places: journal/places.py's Change, in the line's order; with is_under_way
--          opening: the settings and counters with which the sale opens; for the last sale, with head
-- ARGV[2]  The digests to add to `winners`
-- keys: state, winners
-- include prelude: prefix, args, state_key, chain_key, now_ms, campaign_prefix, write_settings, LEASED_UNTIL
-- include turns: room_is_whole, line, room, add_stand_in, leaves, wants, named, lane_of, note_room_sizes, MAX_POLL_S
-- include counts: set_left
-- include campaign: add_to_campaign
-- include records: parse_record, records, remember, write_record, read_record
local winners = prefix .. 'winners'
local holder = args.joins and state_key or chain_key
local load, winners_bytes = redis.call('HGET', holder, 'load'), redis.call('HGET', state_key, 'winners_bytes')
if load ~= args.token .. args.step then return 'missing' end
if redis.call('STRLEN', winners) ~= tonumber(winners_bytes) or not room_is_whole() then return 'missing' end
local now = now_ms()
redis.call('HSET', holder, 'load', args.token .. (args.step + 1), 'load_until_ms', now + args.lease_ms)
redis.call('HSET', state_key, 'winners_bytes', redis.call('APPEND', winners, ARGV[2]))

-- Nearly every buyer has one purchase. So all are written as if that were so, and the others are put right.
local function load_purchases(alone)
  local buyers = {}
  for i = 1, #alone / 2 do
    buyers[i] = alone[2 * i - 1]
    if campaign_prefix then add_to_campaign(buyers[i], parse_record(alone[2 * i]).held) end
  end
  local stored, so_far = redis.call('HMGET', records, unpack(buyers)), {}
  if redis.call('HSET', records, unpack(alone)) == #buyers then return end
  for i, buyer in ipairs(buyers) do
    local earlier = so_far[buyer] or stored[i]
    so_far[buyer] = earlier or alone[2 * i]
    if earlier then
      local record, later = parse_record(earlier), parse_record(alone[2 * i])
      record.held, record.placed = record.held + later.held, record.placed + later.placed
      remember(buyer, record, later.first, later.placed == 0)
      so_far[buyer] = write_record(buyer, record)
    end
  end
end

if args.purchases and args.purchases[1] then load_purchases(args.purchases) end

-- Turns start anew, from the first place. Once the sale is under way, those who have bought must not
-- get a first turn again. So the frontier passes every place, and leaves only the others waiting.
local function load_place(buyer, score, variant, state)
  local place = redis.call('ZCARD', line)
  if args.is_under_way then redis.call('HSET', room, 'frontier', place + 1) end
  if state == 'erased' then return add_stand_in(score, place) end
  if state == 'given_up' then
    redis.call('HINCRBY', leaves, buyer, 1)
    return add_stand_in(score, place)
  end
  redis.call('ZADD', line, score, buyer)
  if variant then
    redis.call('HSET', wants, buyer, variant)
    redis.call('SADD', named, variant)
  end
  if read_record(buyer).placed > 0 then
    redis.call('SETBIT', room .. ':served', place, 1)
  elseif args.is_under_way then
    redis.call('ZADD', lane_of(variant).returned, place, place)
  end
end

if args.places then
  for _, place in ipairs(args.places) do
    load_place(place[1], place[2], place[3] ~= cjson.null and place[3], place[4])
  end
  note_room_sizes()
end

local opening = args.opening
if opening then
  write_settings(opening.settings)
  set_left(opening.left)
  -- Nobody knows when each buyer was told to ask again, so all have the longest time to do so.
  if redis.call('EXISTS', line) == 1 then redis.call('HSET', room, 'all_due_ms', now + 1000 * MAX_POLL_S) end
  redis.call('HSET', state_key, 'settled', opening.settled, 'accepted', opening.accepted, 'cursor', opening.cursor,
    'ready_ms', now + opening.wait_ms, 'reopened_ms', now + opening.wait_ms, LEASED_UNTIL, 0, 'loaded', opening.number)
  if campaign_prefix then redis.call('HINCRBY', chain_key, 'cursor', opening.cursor) end
end

local head = args.head  -- It comes with the last step, which opens the chain.
if head then
  redis.call('HSET', holder, 'load_until_ms', 0)
  if not args.joins then
    redis.call('HSET', chain_key, 'number', head.number, 'link', head.id, 'committed', head.number,
      'committed_link', head.id, 'loaded', head.number)
  end
end
