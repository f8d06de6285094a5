#!lua flags=no-writes
-- Says how much of PostgreSQL's history Redis has seen, even of a sale that is closed.
-- Returns  the number of the last link known to be committed, and of the last movement applied
-- keys: state
-- include prelude: chain_key, state_key, tail
local seen = {redis.call('HGET', chain_key, 'committed'), redis.call('HGET', state_key, 'cursor')}
-- A transaction that makes a link may apply its own movements, and then be rolled back.
for _, link in ipairs(redis.call('LRANGE', tail, 0, -1)) do
  if string.match(link, '^%d+\t%d+\t%d+\t(%a+)') == 'locked' then seen[2] = 0 end
end
return {tonumber(seen[1]) or 0, tonumber(seen[2]) or 0}
