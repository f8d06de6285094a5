#!lua flags=allow-oom
-- Reads the oldest batches for settlement, and removes nothing.
-- args     most_bytes
-- Returns  {the entries, 1 if those are all}
if not read_sale() then return 'missing' end
local page, is_all = read_page(args.most_bytes)
-- This reader has seen the end, so the next winner must send for a worker again.
if is_all then redis.call('HSET', state_key, NEXT_TRIGGER, 0) end
return {page, is_all and 1 or 0}
