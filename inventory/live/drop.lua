#!lua flags=allow-oom
-- Removes a sale's keys in one step, so no claim can arrive in between. Rate counters and
-- challenges expire by themselves.
-- args     keep_claims: refuse if any is queued
-- Returns  1 if the sale is gone
if args.keep_claims and redis.call('XLEN', prefix .. 'claims') > 0 then return 0 end
for _, name in ipairs({'state', 'card', 'claims', 'keys', 'buyers', 'holds', 'results', 'filter',
    'traffic', 'line', 'room', 'room:due', 'room:gone', 'room:offers', 'room:returned', 'room:served',
    'room:leaves', 'room:spent', 'room:turns'}) do
  redis.call('UNLINK', prefix .. name)
end
return 1
