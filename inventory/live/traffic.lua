#!lua
-- Records answers for the console's chart.
-- args     requests: {{outcome = count, ...}, ...}, history_seconds
if not read_sale() then return 'missing' end
for _, counts in ipairs(args.requests) do count_traffic(counts) end
return {}
