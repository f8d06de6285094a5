#!lua flags=allow-oom
-- Removes a sale's keys in one step, so that no claim can arrive in between. Rate counters and
-- challenges expire by themselves.
-- args     keep_claims: refuse if any is queued
-- Returns  1 if the sale is gone
if args.keep_claims then
  if awaits_conversion() then return 'missing' end
  if redis.call('XLEN', prefix .. 'batches') > 0 then return 0 end
end
for _, lane in ipairs(read_lanes()) do redis.call('UNLINK', lane.turns, lane.offers, lane.returned) end
for _, name in ipairs({'state', 'state:3', 'card', 'batches', 'records', 'winners', 'traffic', 'line', 'room',
    'room:due', 'room:fresh', 'room:gone', 'room:leaves', 'room:missed', 'room:named', 'room:served', 'room:wants'}) do
  redis.call('UNLINK', prefix .. name)
end
return 1
