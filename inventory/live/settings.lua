#!lua flags=allow-oom
-- Stores a sale's settings, unless a later revision got here first.
-- args     settings: {fields, public}
-- Returns  for how many ms a flag may still say that the sale is closed
local sale = read_sale('revision', 'paused', 'ends_ms', 'closed_ms')
if not sale then return 'missing' end
if args.settings.fields.revision >= sale.revision then
  write_settings(args.settings)
  local now = now_ms()
  if sale.paused == 1 or now >= sale.ends_ms then
    redis.call('HSET', state_key, 'reopened_ms', now)
  end
end
return math.max(0, (sale.closed_ms or 0) - now_ms())
