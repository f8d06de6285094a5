-- Redis's end of a sale's chain. inventory/journal/__init__.py explains the chain.
-- The hash `chain_key` has the `number` and ID of the last link, and those of the last that is known to be
-- `committed`. The list `tail` has the links between the two, each as a line for push.sql.
-- A head is {number, id}. IDs stay text, because Lua's numbers would round them.
-- include prelude: chain_key, tail, campaign_prefix, own_id, args, now_ms
-- Returns false unless the chain is loaded.
local function read_chain()
  local stored = redis.call('HMGET', chain_key, 'number', 'link', 'committed', 'committed_link', 'loaded')
  return stored[5] and {loaded = tonumber(stored[5]),
    number = tonumber(stored[1]), id = stored[2], committed = tonumber(stored[3]), committed_id = stored[4]}
end

-- Says whether this head of PostgreSQL's is a link of the chain, or is older than its tail.
local function has_link(chain, head)
  if redis.call('LLEN', tail) ~= chain.number - chain.committed then return false end
  if not head or head.number < chain.committed then return true end
  if head.number == chain.committed then return head.id == chain.committed_id end
  if head.number >= chain.number then return head.number == chain.number and head.id == chain.id end
  return string.match(redis.call('LINDEX', tail, head.number - chain.committed - 1), '^%d+\t(%d+)') == head.id
end

-- Takes what the caller has seen committed off the tail. `head` may be false. Returns the chain, or
-- nil if it lacks that head.
local function confirm(head)
  local chain = read_chain()
  if not (chain and has_link(chain, head)) then return nil end
  if head and head.number > chain.committed then
    redis.call('LTRIM', tail, head.number - chain.committed, -1)
    redis.call('HSET', chain_key, 'committed', head.number, 'committed_link', head.id)
    chain.committed, chain.committed_id = head.number, head.id
  end
  return chain
end

-- Returns the chain for a caller who has locked its head, or nil if the two differ. Nothing is
-- confirmed, since that head may be a link of the caller's own transaction.
local function chain_at(locked_head)
  local chain = read_chain()
  return locked_head.number >= chain.committed and has_link(chain, locked_head) and chain or nil
end

-- A link has a *part* for each of its sales. `content` is a JSON list of `size` rows, and `units` is the
-- inside of a JSON object that gives the units taken of each variant.
local function part_of(size, units, content)
  return string.format('%d', size) .. '\t{' .. units .. '}\t' .. content .. (campaign_prefix and '\t' .. own_id or '')
end

-- The new link's ID is args.link.
local function add_link(chain, kind, parts)
  local number = chain.number + 1
  local fields = string.format('%d\t%s\t%s\t%s\t%d\t', number, args.link, chain.id, kind, now_ms())
  redis.call('RPUSH', tail, fields .. table.concat(parts, '\t'))
  redis.call('HSET', chain_key, 'number', number, 'link', args.link)
  chain.number, chain.id = number, args.link
end

-- This link has no content. The caller's transaction stores the change itself, and pushes the link.
local function add_locked_link(chain) add_link(chain, 'locked', {part_of(0, '', '')}) end

-- Nothing on the chain sells until it is rebuilt.
local function close_chain()
  redis.call('HDEL', chain_key, 'loaded')
  return 'missing'
end

-- Returns the fields of links.py's Position.
local function position_of(chain)
  local lines = chain.number > chain.committed and redis.call('LRANGE', tail, 0, -1) or {}
  return {chain.number, chain.id, redis.call('HGET', chain_key, 'cursor'), lines}
end
