#!lua
-- Does one numbered step of a load. Until the last, the sale counts as missing. A step is refused if
-- it is repeated, or if Redis has lost the steps before it.
-- args     token, step (from 0), lease_ms, and one of these:
--          rows: load.py's _Row
--          stored_batches: the batches to delete, since PostgreSQL has all their claims
--          opening: the settings and counters with which the sale opens
-- ARGV[2]  The digests to add to `winners`
if redis.call('HGET', state_key, 'load') ~= args.token .. args.step then return 'missing' end
local now = now_ms()
redis.call('HSET', state_key, 'load', args.token .. (args.step + 1), 'load_until_ms', now + args.lease_ms)
local winners_bytes = redis.call('APPEND', prefix .. 'winners', ARGV[2])

for _, row in ipairs(args.rows or {}) do
  local buyer, digest, order_id, quantity, variant, reference, batch, failure, held = unpack(row)
  local record, is_failed = read_record(buyer), failure ~= ''
  record.held, record.placed = record.held + held, record.placed + (is_failed and 0 or 1)
  local line = digest .. ' ' .. order_id .. ' ' .. wanted_text(quantity, variant, reference) .. ' ' .. batch
  remember(buyer, record, line, is_failed)
  write_record(buyer, record)
  if is_failed then redis.call('HSET', records, failure_field(buyer, order_id), failure) end
end

for _, batch in ipairs(args.stored_batches or {}) do delete_batch(batch) end

local opening = args.opening
if opening then
  write_settings(opening.settings)
  set_counts('queued', opening.queued)
  set_left(opening.unsold)
  for name, count in pairs(opening.counters) do redis.call('HSET', state_key, name, count) end
  redis.call('HSET', state_key, 'winners_bytes', winners_bytes, 'acked', '0-0',
    'ready_ms', now + opening.wait_ms, 'reopened_ms', now + opening.wait_ms, LEASED_UNTIL, 0,
    NEXT_TRIGGER, 0, 'load_until_ms', 0, 'loaded', 1)
end
