#!lua flags=allow-oom
-- Closes a sale to the earlier releases, and carries its waiting room over.
-- Returns  1 if anything of theirs is there
local has_their_keys = redis.call('EXISTS', prefix .. 'claims', prefix .. 'keys') > 0
if not (has_their_keys or awaits_conversion()) then return 0 end
-- They take a sale without `live` for missing, and one with this time for being loaded by another.
redis.call('HDEL', state_key, 'live', 'loading')
redis.call('HSET', state_key, 'loading_until_ms', '9999999999999')

-- Release 0.1's room counted the buyers that it had admitted, and they asked again every 30 s.
local room, now = prefix .. 'room', now_ms()
local admitted, frontier = unpack(redis.call('HMGET', room, 'admitted', 'frontier'))
if admitted and not frontier then
  local draw_is_open = now < (tonumber(redis.call('HGET', state_key, 'draw_closes_ms')) or 0)
  frontier = math.min(redis.call('ZCARD', prefix .. 'line'), math.floor(admitted))
  redis.call('HSET', room, 'frontier', draw_is_open and 0 or frontier, 'all_due_ms', now + 30000)
end
return 1
