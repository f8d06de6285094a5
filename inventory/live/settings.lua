#!lua flags=allow-oom
-- Stores a sale's settings, unless a later revision got here first.
-- args     settings: {fields, public}
local sale = read_sale('revision', 'paused', 'ends_ms')
if not sale then return 'missing' end
if args.settings.fields.revision >= sale.revision then
  write_settings(args.settings)
  local now = now_ms()
  if sale.paused == 1 or now >= sale.ends_ms then
    redis.call('HSET', state_key, 'reopened_ms', now)
  end
end
