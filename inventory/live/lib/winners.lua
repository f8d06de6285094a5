-- Writes down the winners that reserve.lua has chosen. A sale's whole batch costs a few commands:
-- one HSET for its buyers, one APPEND for its keys, and one for the counters.
-- keys: state, winners
-- include prelude: args, state_key, prefix
-- include counts: add_to_share, left_changed
-- include chain: part_of
-- include records: wanted_text, records, read_record, remember, write_record
local DIGEST_BYTES = 8

-- ARGV[2] has each request's digest, and then a mark that no other batch has.
local function digests_of(winners)
  if #winners == #args.buyers then return ARGV[2] end
  local digests = {}
  for n, i in ipairs(winners) do
    digests[n] = string.sub(ARGV[2], (i - 1) * DIGEST_BYTES + 1, i * DIGEST_BYTES)
  end
  return table.concat(digests) .. string.sub(ARGV[2], -DIGEST_BYTES)
end

-- Gives a kind of request the texts that its winners share, for the variant that it means in this sale.
local function spell(kind, now)
  local variant = kind.variant or 0
  -- A key without a SKU may have won before a second variant.
  kind.text = (kind.variant or kind.sku == '') and wanted_text(kind.quantity, variant, kind.reference)
  kind.counts, kind.ending = string.format('%d 1 0 ', kind.quantity), string.format(' %s %d', kind.text or '', now)
  kind.claims_end = string.format(',%d,%d,', kind.quantity, variant) .. cjson.encode(kind.reference) .. ']'
  kind.spelled_for = kind.variant or false
end

local function write_records(winners, returning)
  local buyers, identities, kinds, wanted, newcomers, size = args.buyers, args.identities, args.kinds, args.wanted, {}, 0
  for n = 1, #winners do
    local i = winners[n]
    if not returning[i] then
      local kind = wanted[kinds[i]]
      newcomers[size + 1], newcomers[size + 2] = buyers[i], kind.counts .. identities[i] .. kind.ending
      size = size + 2
    end
  end
  if size > 0 then redis.call('HSET', records, unpack(newcomers)) end
  if size == 2 * #winners then return end
  for _, i in ipairs(winners) do
    if returning[i] then
      local kind, record = wanted[kinds[i]], read_record(buyers[i])
      record.held, record.placed = record.held + kind.quantity, record.placed + 1
      remember(buyers[i], record, identities[i] .. kind.ending)
      write_record(buyers[i], record)
    end
  end
end

-- Returns the claims as JSON, each with the fields of backlog.py's Purchase; and the units taken of each variant.
local function claims_of(winners)
  local kinds, wanted, pieces, taken = args.kinds, args.wanted, {'['}, {}
  for n = 1, #winners do
    local i = winners[n]
    local kind = wanted[kinds[i]]
    pieces[3 * n - 1], pieces[3 * n], pieces[3 * n + 1] = ARGV[2 + i], kind.claims_end, ','
    taken[kind.variant] = (taken[kind.variant] or 0) + kind.quantity
  end
  pieces[#pieces] = ']'
  return table.concat(pieces), taken
end

-- `winners` has their numbers in the batch, and `returning` marks those who have bought before.
-- Returns the sale's part of the link.
local function record_winners(sale, winners, returning)
  local claims, taken = claims_of(winners)
  local format = string.format  -- Redis would turn each number into text far more slowly.
  local by_variant, units = nil, 0
  for variant, count in pairs(taken) do
    by_variant, units = format('%s"%d":%d', by_variant and by_variant .. ',' or '', variant, count), units + count
    add_to_share(variant, -count)
  end
  local digests = digests_of(winners)
  left_changed(sale.left, sale.left - units)
  sale.left, sale.winners_bytes = sale.left - units, sale.winners_bytes + #digests
  redis.call('HSET', state_key, 'left', format('%d', sale.left),
    'accepted', format('%d', sale.accepted + #winners), 'winners_bytes', format('%d', sale.winners_bytes))
  write_records(winners, returning)
  redis.call('APPEND', prefix .. 'winners', digests)
  return part_of(#winners, by_variant, claims)
end
