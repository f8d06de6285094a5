#!lua flags=allow-oom
-- Reads the head of the stream for settlement, and removes nothing.
-- args     count
-- Returns  the entries
if not read_sale() then return 'missing' end
local entries = redis.call('XRANGE', prefix .. 'claims', '-', '+', 'COUNT', args.count)
-- This reader has seen the end, so the next winner must ring again.
if #entries < args.count then redis.call('HSET', state_key, 'rung_ms', 0) end
return entries
