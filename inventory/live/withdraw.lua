#!lua flags=allow-oom
-- Takes unsold units off sale, all or none. A repeat with the same token does nothing.
-- args     variant, units, token
-- Returns  the units that were there to take
local sale = read_sale('withdrawal')
if not sale then return 'missing' end
if sale.withdrawal == args.token then return args.units end
local left = count_of('left', args.variant)
if left >= args.units then
  redis.call('HSET', state_key, 'withdrawal', args.token)
  add_left(args.variant, -args.units)
end
return left
