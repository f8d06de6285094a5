#!lua flags=no-writes
-- args     requests: {order ID, ...}
-- Returns  for each, "STATE BUYER" or nil. A state is queued, ordered or a failure's code.
if not read_sale() then return 'missing' end
local results = redis.call('HMGET', prefix .. 'results', INTACT, unpack(args.requests))
if not table.remove(results, 1) then return 'missing' end
return results
