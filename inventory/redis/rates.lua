#!lua
-- Counts a batch of requests, each for its caller, in this period's hash.
-- KEYS[1]  the start of that hash's name
-- ARGV[1]  JSON: requests: {caller, ...}, seconds
-- Returns  each caller's count
local args, counts = cjson.decode(ARGV[1]), {}
local hash = KEYS[1] .. math.floor(redis.call('TIME')[1] / args.seconds)
for i, caller in ipairs(args.requests) do counts[i] = redis.call('HINCRBY', hash, caller, '1') end
redis.call('EXPIRE', hash, args.seconds, 'NX')
return counts
