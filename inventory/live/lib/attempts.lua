-- Limits each buyer's attempts on one route to args.rate, in a window that starts at their first.
-- Two hashes take turns, each for a window's length, and map a buyer to "END COUNT".
-- The sales of a campaign share the hashes, so that a batch reads them once, but each counts for itself.
-- include prelude: campaign_prefix, prefix, args, own_id
local function rates_of(route) return (campaign_prefix or prefix) .. 'rates:' .. route end
local function counted_as(sale_id, buyer) return campaign_prefix and sale_id .. ' ' .. buyer or buyer end

-- Each of `buyers` is spelled as `counted_as` spells it.
local function attempts_of(route, buyers, now)
  local limit, window_ms = args.rate[1], args.rate[2] * 1000
  local period = math.floor(now / window_ms)
  local name = rates_of(route)
  local hash, other = name .. ':0', name .. ':1'
  if period % 2 == 1 then hash, other = other, hash end
  local stored, counted, attempts = {}, {}, {}
  if #buyers > 0 and redis.call('EXISTS', hash, other) > 0 then
    local older = redis.call('HMGET', other, unpack(buyers))
    stored = redis.call('HMGET', hash, unpack(buyers))
    for i = 1, #buyers do stored[i] = stored[i] or older[i] end
  end

  function attempts.has_any(i) return stored[i] or counted[buyers[i]] end

  -- Counts the i-th request, and returns its refusal if it is past the rate. `uncounted_ms` is the
  -- time of an earlier attempt that was never written down.
  function attempts.count(i, uncounted_ms)
    local ends_ms, count = string.match(counted[buyers[i]] or stored[i] or '0 0', '(%d+) (%d+)')
    ends_ms, count = tonumber(ends_ms), count + 1
    if now >= ends_ms and uncounted_ms then ends_ms, count = uncounted_ms + window_ms, 2 end
    if now >= ends_ms then ends_ms, count = now + window_ms, 1 end
    counted[buyers[i]] = string.format('%d %d', ends_ms, count)
    return count > limit and 'rate_limited ' .. ends_ms - now
  end

  function attempts.store()
    local changes = {}
    for buyer, value in pairs(counted) do
      changes[#changes + 1] = buyer
      changes[#changes + 1] = value
    end
    if #changes == 0 then return end
    redis.call('HSET', hash, unpack(changes))
    redis.call('PEXPIRE', hash, (period + 2) * window_ms - now - 1)
  end

  return attempts
end

local function buyers_of(requests)
  local buyers = {}
  for i, request in ipairs(requests) do buyers[i] = counted_as(own_id, request.buyer) end
  return buyers
end
