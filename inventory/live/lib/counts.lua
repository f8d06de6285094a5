-- The units that are `left` on sale, and those that are `queued` in claims.
-- Each counter is the whole sale's. `left:2` is variant 2's share, and variant 0 has what `left:rest`
-- leaves over. So a sale of one variant needs no field but the sum.
local function count_of(name, variant)
  if variant > 0 then return tonumber(redis.call('HGET', state_key, name .. ':' .. variant)) or 0 end
  local values = redis.call('HMGET', state_key, name, name .. ':rest')
  return (tonumber(values[1]) or 0) - (tonumber(values[2]) or 0)
end

local function add_to_share(name, variant, units)
  if variant > 0 and units ~= 0 then
    redis.call('HINCRBY', state_key, name .. ':' .. variant, units)
    redis.call('HINCRBY', state_key, name .. ':rest', units)
  end
end

-- Returns the new sum.
local function add_count(name, variant, units)
  add_to_share(name, variant, units)
  return redis.call('HINCRBY', state_key, name, string.format('%d', units))  -- Redis refuses -0.
end

-- `counts` has one number for each variant. Returns their sum.
local function set_counts(name, counts)
  local rest = 0
  for variant = 1, #counts - 1 do
    redis.call('HSET', state_key, name .. ':' .. variant, counts[variant + 1])
    rest = rest + counts[variant + 1]
  end
  redis.call('HSET', state_key, name, counts[1] + rest, name .. ':rest', rest)
  return counts[1] + rest
end

-- A variant has a sold-out lease of its own, beside the whole sale's.
local function variant_on_sale(sale, variant, now)
  local leased_until = tonumber(redis.call('HGET', state_key, LEASED_UNTIL .. ':' .. variant)) or 0
  if now < math.max(leased_until, sale[LEASED_UNTIL]) then return 0 end
  return math.max(0, count_of('left', variant))
end

-- Every change of the units left ends here, since the waiting room must hear of both ends.
local function left_changed(before, after)
  if before > 0 and after <= 0 then
    redis.call('UNLINK', prefix .. 'room:turns')  -- A sell-out ends every turn.
  elseif before <= 0 and after > 0 then
    redis.call('HSET', state_key, 'reopened_ms', now_ms())  -- No turns were saved up until now.
  end
end

local function add_left(variant, units)
  local after = add_count('left', variant, units)
  left_changed(after - units, after)
end

-- Puts on sale what PostgreSQL has unsold of each variant, less what is queued.
local function set_left(unsold)
  local before, left = tonumber(redis.call('HGET', state_key, 'left')) or 0, {}
  for i, units in ipairs(unsold) do left[i] = math.max(0, units - count_of('queued', i - 1)) end
  left_changed(before, set_counts('left', left))
  return left
end
