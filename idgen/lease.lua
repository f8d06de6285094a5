#!lua flags=allow-oom
-- This script leases each node number to one process at a time. It records how far the owner may
-- date its IDs, so that the next owner starts later. It is safe to run twice.
-- KEYS[1]  hash: node -> "token expires_ms until_ms", and the fields `server` and `opens_ms`.
--          expires_ms is on Redis's clock; until_ms is the last ID time that its owner may use.
-- ARGV     action, token, lease_ms, until_ms, then
--          acquire: first, last, step    renew, release: node
-- Returns  {"ok", node, the previous owner's until_ms, ms to wait before using it}, {"ok"},
--          {"taken"}, {"quarantine"} or {"lost"}
local registry, action, token = KEYS[1], ARGV[1], ARGV[2]
local lease_ms, until_ms = tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function read(node)
  local record = redis.call('HGET', registry, node) or '- 0 0'
  local owner, expires_ms, used_ms = string.match(record, '(%S+) (%d+) (%d+)')
  return owner, tonumber(expires_ms), tonumber(used_ms)
end

local function write(node, expires_ms, used_ms)
  redis.call('HSET', registry, node, string.format('%s %d %d', token, expires_ms, used_ms))
end

-- An emptied, restarted or promoted server may have lost leases. It grants none until their
-- owners have either renewed or run out.
local info = redis.pcall('INFO', 'server')
local server = type(info) == 'string' and string.match(info, 'run_id:(%x+)')
if server and redis.call('HGET', registry, 'server') ~= server then
  redis.call('HSET', registry, 'server', server, 'opens_ms', now + lease_ms)
end

if action == 'acquire' then
  if server and now < tonumber(redis.call('HGET', registry, 'opens_ms')) then return {'quarantine'} end
  local best, best_used_ms
  for node = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7]) do
    local owner, expires_ms, used_ms = read(node)
    if (expires_ms <= now or owner == token) and (not best or used_ms < best_used_ms) then
      best, best_used_ms = node, used_ms
      if used_ms == 0 then break end
    end
  end
  if not best then return {'taken'} end
  write(best, now + lease_ms, math.max(until_ms, best_used_ms))
  -- Where INFO is forbidden, any server may be a new one. So each new owner does the waiting.
  return {'ok', best, best_used_ms, server and 0 or lease_ms}
end

local node = ARGV[5]
local owner, expires_ms, used_ms = read(node)
if action == 'release' then
  if owner == token then write(node, 0, until_ms) end
elseif owner == token or expires_ms <= now then
  write(node, now + lease_ms, math.max(until_ms, used_ms))
else
  return {'lost'}
end
return {'ok'}
