#!lua
-- Rebuilds the Bloom filter while buyers are buying. The first call starts an empty one, in which
-- new winners set their bits. The second merges in the earlier winners, given as ARGV[2].
-- args     build, and for the first call bits, capacity and lease_ms
-- Returns  0 if the first call finds another build running
local sale, filter = read_sale('filter_build', 'filter_until_ms'), prefix .. 'filter'
if not sale then return 'missing' end
if args.bits then
  local unfinished = redis.call('GETBIT', filter, BEGUN) > redis.call('GETBIT', filter, COMPLETE)
  if unfinished and now_ms() < (sale.filter_until_ms or 0) then return 0 end
  redis.call('UNLINK', filter)
  redis.call('SETBIT', filter, HEADER_BITS + args.bits - 1, 0)
  redis.call('SETBIT', filter, BEGUN, 1)
  redis.call('HSET', state_key, 'filter_build', args.build, 'filter_bits', args.bits,
    'filter_capacity', args.capacity, 'filter_until_ms', now_ms() + args.lease_ms)
  return 1
elseif sale.filter_build == args.build and redis.call('GETBIT', filter, BEGUN) == 1 then
  redis.call('SET', filter .. ':earlier', ARGV[2])
  redis.call('BITOP', 'OR', filter, filter, filter .. ':earlier')
  redis.call('UNLINK', filter .. ':earlier')
  redis.call('SETBIT', filter, COMPLETE, 1)
end
