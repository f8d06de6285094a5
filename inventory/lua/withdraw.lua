#!lua flags=allow-oom
-- Takes unsold units off sale, all or none. A repeat with the same token does nothing.
-- args     units, token
-- Returns  the units that were there to take
local sale = read_sale('left', 'round', 'withdrawal')
if not sale then return 'missing' end
if sale.withdrawal == args.token then return args.units end
if sale.left >= args.units then
  redis.call('HSET', state_key, 'left', sale.left - args.units, 'withdrawal', args.token,
    'round', sale.left == args.units and sale.round + 1 or sale.round)
end
return sale.left
