#!lua
-- Rebuilds the Bloom filter while buyers are buying. The first call starts an empty one, in which
-- new winners set their bits. The second merges in the earlier winners, given as ARGV[2].
-- args     build, and for the first call bits and capacity
local sale, filter = read_sale('filter_build'), prefix .. 'filter'
if not sale then return 'missing' end
if args.bits then
  redis.call('UNLINK', filter)
  redis.call('SETBIT', filter, HEADER_BITS + args.bits - 1, 0)
  redis.call('SETBIT', filter, BEGUN, 1)
  redis.call('HSET', state_key, 'filter_build', args.build, 'filter_bits', args.bits,
    'filter_capacity', args.capacity)
elseif sale.filter_build == args.build and redis.call('GETBIT', filter, BEGUN) == 1 then
  redis.call('SET', filter .. ':earlier', ARGV[2])
  redis.call('BITOP', 'OR', filter, filter, filter .. ':earlier')
  redis.call('UNLINK', filter .. ':earlier')
  redis.call('SETBIT', filter, COMPLETE, 1)
end
