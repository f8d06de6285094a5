#!lua flags=allow-oom
-- Says whether buyers have made these purchases.
-- args     head; requests: {{buyer, order_id}, ...}
-- Returns  1 or 0 for each, and the chain's position
-- include prelude: read_sale, args, close_sale
-- include chain: confirm, position_of
-- include records: records_are_intact, purchase_by_id, read_record
if not read_sale() then return 'missing' end
local chain = records_are_intact() and confirm(args.head)
if not chain then return close_sale() end
local found = {}
for i, request in ipairs(args.requests) do
  found[i] = purchase_by_id(request.buyer, read_record(request.buyer), request.order_id) and 1 or 0
end
return {found, position_of(chain)}
