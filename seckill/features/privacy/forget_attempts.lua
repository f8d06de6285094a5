#!lua flags=allow-oom
-- Takes a buyer's name out of a sale's rate counters.
-- args     buyer
-- include prelude: own_id, args
-- include attempts: rates_of, counted_as
for _, route in ipairs({'buy', 'room', 'ticket', 'challenge'}) do
  for turn = 0, 1 do redis.call('HDEL', rates_of(route) .. ':' .. turn, counted_as(own_id, args.buyer)) end
end
