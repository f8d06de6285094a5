#!lua flags=allow-oom
-- Removes the keys that only the earlier releases used.
for _, name in ipairs({'claims', 'keys', 'buyers', 'holds', 'results', 'filter', 'room:spent'}) do
  redis.call('UNLINK', prefix .. name)
end
