-- The stream `batches` has one entry for each call of reserve.lua that had a winner.
local batches = prefix .. 'batches'

-- Returns the oldest entries, up to about this many bytes, and whether those are all there are.
local function read_page(most_bytes)
  local page, bytes, from = {}, 0, '-'
  while bytes < most_bytes do
    local entries = redis.call('XRANGE', batches, from, '+', 'COUNT', 16)
    for _, entry in ipairs(entries) do
      if bytes >= most_bytes then return page, false end
      page[#page + 1], bytes, from = entry, bytes + #entry[2][2] + 1, '(' .. entry[1]
    end
    if #entries < 16 then return page, true end
  end
  return page, false
end

-- Returns true if the batch was there. After a failover, its stream ID may be another batch's.
local function delete_batch(batch)
  local found = redis.call('XRANGE', batches, batch.stream_id, batch.stream_id)[1]
  if not found or redis.sha1hex(found[2][2]) ~= batch.fingerprint then return false end
  redis.call('XDEL', batches, batch.stream_id)
  return true
end

local function is_later(stream_id, other)
  local ms, sequence = string.match(stream_id, '(%d+)-(%d+)')
  local other_ms, other_sequence = string.match(other, '(%d+)-(%d+)')
  if ms ~= other_ms then return tonumber(ms) > tonumber(other_ms) end
  return tonumber(sequence) > tonumber(other_sequence)
end
