#!lua flags=no-writes
-- Compares, for the audit, what buyers hold in a campaign with what they hold in its sales.
-- args     sales: the IDs of all its sales; buyers
-- Returns  how many of the buyers differ
-- keys: state, records
-- include prelude: args, turn_to_sale, read_sale, prefix, state_key
-- include campaign: campaign_held
-- include records: parse_record
local buyers, sums, differing = args.buyers, {}, 0
for _, sale_id in ipairs(args.sales) do
  turn_to_sale(sale_id)
  if read_sale() then
    for i, record in ipairs(redis.call('HMGET', prefix .. 'records', unpack(buyers))) do
      sums[i] = (sums[i] or 0) + (record and parse_record(record).held or 0)
    end
  elseif redis.call('EXISTS', state_key) == 1 then
    return 'missing'
  end
end
for i, held in ipairs(redis.call('HMGET', campaign_held, unpack(buyers))) do
  if (tonumber(held) or 0) ~= (sums[i] or 0) then differing = differing + 1 end
end
return differing
