-- A sale stores the ends of a few short waits, such as its leases, as times on Redis's clock. If that
-- clock steps back, they would last for as long as the step, and nobody could buy meanwhile.
-- keys: state
-- include prelude: args, LEASED_UNTIL, state_key
local LONGEST_WAIT_MS = args.lease_ms

-- Returns the state's fields whose waits end far later than any can.
local function overlong_waits(sale, now)
  local fields, found = {LEASED_UNTIL, 'closed_ms', 'ready_ms', 'reopened_ms'}, {}
  for variant = 0, sale.variants - 1 do
    fields[#fields + 1] = LEASED_UNTIL .. ':' .. variant
  end
  for i, ends_ms in ipairs(redis.call('HMGET', state_key, unpack(fields))) do
    if (tonumber(ends_ms) or 0) > now + 2 * LONGEST_WAIT_MS then found[#found + 1] = fields[i] end
  end
  return found
end
