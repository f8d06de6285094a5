#!lua flags=allow-oom
-- Begins each overlong wait anew. So no lease ends here before it has ended in its web process.
-- args     lease_ms
-- keys: state
-- include prelude: read_sale, now_ms, state_key
-- include waits: overlong_waits, LONGEST_WAIT_MS
local sale, now = read_sale(), now_ms()
if not sale then return 'missing' end
for _, field in ipairs(overlong_waits(sale, now)) do
  redis.call('HSET', state_key, field, now + LONGEST_WAIT_MS)
end
return 1
