#!lua flags=allow-oom
-- Takes unsold units off sale, all or none. A repeat with the same token does nothing.
-- args     units, token
-- Returns  the units that were there to take
local sale = read_sale('left', 'withdrawal')
if not sale then return 'missing' end
if sale.withdrawal == args.token then return args.units end
if sale.left >= args.units then
  redis.call('HSET', state_key, 'withdrawal', args.token)
  set_left(sale.left, sale.left - args.units)
end
return sale.left
