#!lua flags=allow-oom
-- Replaces claims of the earlier stream with one batch, in one step, so that none is lost or doubled.
-- args     stream_ids: the claims to remove; unreadable: the text of those that could not be read;
--          verdicts, variants, and ARGV[2]: the batch, as reserve.lua would have written it
if args.verdicts ~= '' then
  redis.call('XADD', prefix .. 'batches', '*',
    'requests', ARGV[2], 'verdicts', args.verdicts, 'variants', args.variants)
end
for _, text in ipairs(args.unreadable) do redis.call('XADD', prefix .. 'batches', '*', 'claim', text) end
redis.call('XDEL', prefix .. 'claims', unpack(args.stream_ids))
