#!lua flags=no-writes
-- Says how far a sale is from selling.
-- Returns  'loaded'; or 'loading' while a load has its chain; or else ''
-- include prelude: read_sale, now_ms, chain_key
if read_sale() then return 'loaded' end
return now_ms() < (tonumber(redis.call('HGET', chain_key, 'load_until_ms')) or 0) and 'loading' or ''
