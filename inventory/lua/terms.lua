#!lua flags=allow-oom
-- Stores a sale's terms, unless a later revision got here first.
-- args     terms: {fields, card}
local sale = read_sale('revision', 'paused', 'ends_ms')
if not sale then return 'missing' end
if args.terms.fields.revision >= sale.revision then
  write_terms(args.terms)
  local now = now_ms()
  if sale.paused == 1 or now >= sale.ends_ms then
    redis.call('HSET', state_key, 'reopened_ms', now)
  end
end
