#!lua flags=allow-oom
-- Reads the head of the stream for settlement, and removes nothing.
-- args     count
-- Returns  the claims
if not read_sale() then return 'missing' end
local claims = redis.call('XRANGE', prefix .. 'claims', '-', '+', 'COUNT', args.count)
-- This reader has seen the end, so the next winner must trigger settlement again.
if #claims < args.count then redis.call('HSET', state_key, NEXT_TRIGGER, 0) end
return claims
