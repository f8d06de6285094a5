-- Writes down the winners that reserve.lua has chosen. A whole batch costs four commands: one stream
-- entry for its claims, one HSET for its buyers, one APPEND for its keys, and one for the counters.
local DIGEST_BYTES = 8

-- ARGV[3] has each request's digest, and then a mark that no other batch has.
local function digests_of(winners)
  if #winners == #args.buyers then return ARGV[3] end
  local digests = {}
  for n, i in ipairs(winners) do
    digests[n] = string.sub(ARGV[3], (i - 1) * DIGEST_BYTES + 1, i * DIGEST_BYTES)
  end
  return table.concat(digests) .. string.sub(ARGV[3], -DIGEST_BYTES)
end

local function write_records(winners, returning, wanted, stream_id)
  local buyers, lines, kinds, newcomers, size = args.buyers, args.lines, args.kinds, {}, 0
  for _, kind in ipairs(wanted) do
    if kind.text then
      kind.counts = string.format('%d 1 0 ', kind.quantity)
      kind.ending = ' ' .. kind.text .. ' ' .. stream_id
    end
  end
  for n = 1, #winners do
    local i = winners[n]
    if not returning[i] then
      local kind = wanted[kinds[i]]
      newcomers[size + 1], newcomers[size + 2] = buyers[i], kind.counts .. lines[i] .. kind.ending
      size = size + 2
    end
  end
  if size > 0 then redis.call('HSET', records, unpack(newcomers)) end
  if size == 2 * #winners then return end
  for _, i in ipairs(winners) do
    if returning[i] then
      local kind, record = wanted[kinds[i]], read_record(buyers[i])
      record.held, record.placed = record.held + kind.quantity, record.placed + 1
      remember(buyers[i], record, lines[i] .. kind.ending)
      write_record(buyers[i], record)
    end
  end
end

-- `winners` has their numbers in the batch, and `returning` marks those who have bought before.
-- Returns 1 if the caller must send for a worker.
local function record_winners(sale, now, verdicts, winners, returning, wanted)
  local variants, units = {}, 0
  for n, kind in ipairs(wanted) do
    variants[n], units = string.format('%d', kind.variant or 0), units + kind.taken
    add_to_share('left', kind.variant or 0, -kind.taken)
    add_to_share('queued', kind.variant or 0, kind.taken)
  end
  local stream_id = redis.call('XADD', prefix .. 'batches', '*',
    'requests', ARGV[2], 'verdicts', verdicts, 'variants', table.concat(variants, ' '))
  write_records(winners, returning, wanted, stream_id)
  local digests = digests_of(winners)
  redis.call('APPEND', prefix .. 'winners', digests)
  left_changed(sale.left, sale.left - units)
  sale.left, sale.winners_bytes = sale.left - units, sale.winners_bytes + #digests
  -- One trigger stands until a worker has read the stream to its end, or for a second.
  local needs_worker = now >= sale[NEXT_TRIGGER]
  local format = string.format  -- Redis would turn each number into text far more slowly.
  redis.call('HSET', state_key, 'left', format('%d', sale.left),
    'queued', format('%d', sale.queued + units), 'claims', format('%d', sale.claims + #winners),
    'batches', format('%d', sale.batches + 1), 'winners_bytes', format('%d', sale.winners_bytes))
  if needs_worker then redis.call('HSET', state_key, NEXT_TRIGGER, now + 1000) end
  return needs_worker and 1 or 0
end
