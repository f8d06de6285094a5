#!lua flags=allow-oom
-- Tells Redis how far PostgreSQL has committed the chain, and closes it if it lacks that link.
-- It also closes a chain that leads to a link that PostgreSQL has refused.
-- args     head; refused: such a link, if any; history_seconds, if the head counts this sale's orders
-- Returns  the number of the link with which the chain was last loaded
-- keys: state
-- include prelude: args, read_sale, state_key
-- include chain: confirm, close_chain, has_link
-- include chart: count_traffic
local chain, refused = confirm(args.head), args.refused
if not chain then return close_chain() end
if refused and refused.number >= math.max(chain.committed, args.head.number + 1) and has_link(chain, refused) then
  return close_chain()
end
if args.history_seconds then
  local sale = read_sale('settled')
  if not sale then return 'missing' end
  if args.head.settled > sale.settled then
    redis.call('HSET', state_key, 'settled', args.head.settled)
    count_traffic({ordered = args.head.settled - sale.settled})
  end
end
return chain.loaded
