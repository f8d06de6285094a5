#!lua flags=allow-oom
-- Closes a sale to the earlier releases, and carries its waiting room over.
-- Returns  1 if anything of theirs is there
if redis.call('EXISTS', prefix .. 'claims', prefix .. 'keys') == 0 then return 0 end
local their_state = prefix .. 'state'
local draw_closes_ms = tonumber(redis.pcall('HGET', their_state, 'draw_closes_ms')) or 0  -- A repeat fails.
redis.call('SET', their_state, 'See state:3.')  -- begin_load.lua says how this keeps them out.

-- Release 0.1's room counted the buyers that it had admitted, and they asked again every 30 s.
local room, now = prefix .. 'room', now_ms()
local admitted, frontier = unpack(redis.call('HMGET', room, 'admitted', 'frontier'))
if admitted and not frontier then
  frontier = math.min(redis.call('ZCARD', prefix .. 'line'), math.floor(admitted))
  redis.call('HSET', room, 'frontier', now < draw_closes_ms and 0 or frontier, 'all_due_ms', now + 30000)
end
return 1
