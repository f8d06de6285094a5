-- Lets the calling process refuse purchases from memory for a moment. flags.py has the other side.
-- Nobody wins while a lease lasts, so the winners' digests that come with it stay complete.
-- keys: state, winners
-- include prelude: closed_by_settings, args, released_units, LEASED_UNTIL, prefix, state_key
-- include counts: left_of
-- include winners: DIGEST_BYTES
local MAX_NEWS_BYTES = 32768  -- A process needs about 10 ms to put these into its filter.

-- Returns why the caller may refuse, for how long, and the state's field for each SKU's lease.
-- No lease is given while returned units wait, or renewals would keep them off sale for ever.
local function leases_due(sale_id, sale, now, closed, skus, left)
  local code = closed and closed_by_settings(sale, now)
  local lease_ms = math.min(args.lease_ms, sale.ends_ms - now, sale.slot_ends_ms - now - 1)
  if code and args.crowded[sale_id] then
    -- The lease ends before the clock changes the answer, so a sale opens on time.
    if code == 'not_started' then lease_ms = math.min(lease_ms, sale.starts_ms - now - 1) end
    return code, code == 'ended' and args.lease_ms or lease_ms, {[''] = 'closed_ms'}
  end
  if closed then return end
  if released_units(sale) == 0 then return 'sold_out', lease_ms, {[''] = LEASED_UNTIL} end
  if sale.variants == 1 then return end
  local fields = {}
  for _, sku in ipairs(args.skus) do
    local variant = skus[sku]
    if variant and (left[variant] or 0) == 0 and left_of(variant) <= 0 then
      fields[sku] = LEASED_UNTIL .. ':' .. variant
    end
  end
  return next(fields) and 'sold_out', lease_ms, fields
end

-- Returns the fields of flags.py's Lease, or nil. In args.readings, the caller says how far it has read
-- `winners`, where it last saw a mark end, and which of ARGV that mark is. Another mark there means that
-- Redis has lost writes or was rebuilt, and the caller starts again.
local function grant_leases(sale_id, sale, now, closed, skus, left)
  local code, lease_ms, fields = leases_due(sale_id, sale, now, closed, skus, left)
  if not code or lease_ms <= 0 then return nil end
  local winners, size = prefix .. 'winners', sale.winners_bytes
  if redis.call('STRLEN', winners) ~= size then return nil end
  local read, seen, mark = unpack(args.readings[sale_id] or {})
  local is_same = mark and redis.call('GETRANGE', winners, seen - DIGEST_BYTES, seen - 1) == ARGV[mark]
  local from, granted = is_same and read or 0, {}
  local news = from < size and redis.call('GETRANGE', winners, from, from + MAX_NEWS_BYTES - 1) or ''
  if from + #news == size then
    if code ~= 'sold_out' then redis.call('HSET', state_key, 'closed_as', code) end
    for sku, field in pairs(fields) do
      local leased_until = tonumber(redis.call('HGET', state_key, field)) or 0
      redis.call('HSET', state_key, field, math.max(leased_until, now + lease_ms + 1))
      granted[#granted + 1] = sku
    end
  end
  return {tonumber(sale_id), code, lease_ms, granted, from, news, size, redis.call('GETRANGE', winners, -DIGEST_BYTES, -1)}
end
