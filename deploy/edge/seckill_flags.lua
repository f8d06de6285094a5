-- nginx refuses a purchase by itself, from a flag that a web process has lent it.
--
-- It knows no rule of a sale. A flag brings the answer, the time for which that answer is true, and a
-- Bloom filter of the keys that have won. A request whose key may be in the filter is passed on, and so
-- is every request that the edge has any doubt about.
-- seckill/features/edge/lending.py is the other side.
--
-- A flag is for a whole sale, or for some *kinds* of purchase. A kind is a content type and a body, byte
-- for byte. Only the gate can tell that it asks for a variant which is gone.
--
-- Each nginx worker borrows its own flags, so the workers share nothing and a reload starts afresh.
local bit, ffi, json = require "bit", require "ffi", require "cjson"
local bytes, door = require "seckill_bytes", require "seckill_door"
local now, var = door.now, ngx.var

local CROWD_PER_S = 10  -- A flag is borrowed once a worker has passed on this many refusals in a second.
local RENEW_BEFORE_S = 0.2
local RETRY_S, MAX_RETRIES = 0.5, 120
local MAX_SALES = 200  -- This stays below nginx's limit of 256 running timers.
local MAX_FILTER_BYTES = 64 * 2 ^ 20
local MAX_KINDS, MAX_KIND_BYTES = 40, 250  -- A question about this many has less than 16 KiB.

local flags = {}
local sales, watched, filter_bytes = {}, 0, 0  -- The sales whose flags this worker is borrowing.
local passed_on, passed_on_since = {}, 0  -- The other sales that had refusals in this second.

-- Returns the request's kind, or nil if its body is too large for memory.
function flags.read_kind()
  ngx.req.read_body()
  local body = var.request_body
  if not body and ngx.req.get_body_file() then return nil end
  return (var.content_type or "") .. "\n" .. (body or "")
end

local function count_kind(sale, kind)
  local count = sale.kinds[kind]
  if count then
    sale.kinds[kind] = count + 1
  elseif #kind <= MAX_KIND_BYTES and sale.kinds_seen < 25 * MAX_KINDS then
    sale.kinds[kind], sale.kinds_seen = 1, sale.kinds_seen + 1
  end
end

-- Returns the kinds that were refused most often since the last question, and starts to count anew.
local function take_kinds(sale)
  local counts, kinds = sale.kinds, {}
  for kind in pairs(counts) do kinds[#kinds + 1] = kind end
  table.sort(kinds, function(one, other) return counts[one] > counts[other] end)
  sale.kinds, sale.kinds_seen = {}, 0
  local encoded = {}
  for i = 1, math.min(#kinds, MAX_KINDS) do encoded[i] = ngx.encode_base64(kinds[i]) end
  return encoded[1] and encoded
end

-- nginx's own SHA-1 does not use the processor's instructions for it, and OpenSSL's does.
ffi.cdef [[
  int seckill_sha1_init(void *) asm("SHA1_Init");
  int seckill_sha1_update(void *, const void *, size_t) asm("SHA1_Update");
  int seckill_sha1_final(void *, void *) asm("SHA1_Final");
]]
local hashing, digest = ffi.new("uint64_t[32]"), ffi.new("uint32_t[5]")

local function has_bit(flag, word)
  local position = word % flag.bits
  return bit.band(string.byte(flag.filter, bit.rshift(position, 3) + 1), bit.lshift(1, bit.band(position, 7))) ~= 0
end

-- These are the positions of inventory/live/filters.py. Without a loop, LuaJIT compiles a refusal as one piece.
local function may_have_won(flag, key, size)
  ffi.C.seckill_sha1_init(hashing)
  ffi.C.seckill_sha1_update(hashing, key, size)
  ffi.C.seckill_sha1_final(digest, hashing)
  local word, step = digest[0], digest[1]
  return has_bit(flag, word) and has_bit(flag, word + step) and has_bit(flag, word + 2 * step)
    and has_bit(flag, word + 3 * step)
end

-- The gate trims and unquotes some keys before it hashes them. Those are left to the gate.
local function is_plain(byte) return byte > 32 and byte ~= 34 and byte < 127 end

local function is_hashed_as_it_is(key, size)
  return size > 0 and size <= 255 and is_plain(key[0]) and is_plain(key[size - 1])
end

-- nginx would make each new ID from random bytes, which takes longer than counting.
local id, id_prefix, ids_made = require("string.buffer").new(), nil, 0

local function request_id()
  if var.http_x_request_id then return bytes.of("seckill_request_id") end
  id_prefix, ids_made = id_prefix or string.sub(var.request_id, 1, 16), ids_made + 1
  return id:reset():putf("%s-%x", id_prefix, ids_made):ref()
end

local function refuse_by_flag()
  local sale = sales[var.sale]
  local flag = sale and sale.flag
  if not flag then return end
  local kind = flag.kinds and flags.read_kind()
  if now() >= flag.ends or (flag.kinds and not flag.kinds[kind]) then return end
  local key, size = bytes.of("http_idempotency_key")
  if not is_hashed_as_it_is(key, size) or may_have_won(flag, key, size) then return end
  ngx.status = flag.status
  local origin = flag.has_origins and var.http_origin or ""
  if origin ~= "" and flag.headers["*"] then  -- Where any origin is allowed, the answer repeats the request's.
    bytes.add_header("access-control-allow-origin", 27, origin, #origin)
    origin = "*"
  end
  bytes.add_headers(flag.headers[origin] or flag.headers[""], 1)
  bytes.add_header("X-Request-ID", 12, request_id())
  sale.refused[flag.code] = (sale.refused[flag.code] or 0) + 1
  if kind then count_kind(sale, kind) else ngx.req.discard_body() end
  ngx.print(flag.body)
  return ngx.exit(ngx.HTTP_OK)  -- This ends the request, and leaves its status as it is.
end

function flags.refuse()
  if watched > 0 then door.try(refuse_by_flag) end
end

local function ask(sale_id, question)
  local socket, head = door.post("/_edge/sales/" .. sale_id, json.encode(question), 2000)
  local answer = assert(socket:receive(tonumber(string.match(head, "Content%-Length: (%d+)"))))
  door.hang_up(socket, head)
  return answer
end

local function set_flag(sale, flag)
  filter_bytes = filter_bytes - (sale.flag and #sale.flag.filter or 0) + (flag and #flag.filter or 0)
  sale.flag = flag
end

-- Reads a lent flag: one line of JSON, and then the filter, unless this worker has that already.
local function read_flag(answer, earlier, asked_at)
  local line_end = string.find(answer, "\n", 1, true)
  if not line_end then return nil end
  local flag = json.decode(string.sub(answer, 1, line_end))
  flag.filter = string.sub(answer, line_end + 1)
  if flag.filter == "" then
    assert(flag.version == earlier.version)
    flag.filter, flag.bits = earlier.filter, earlier.bits
  end
  if flag.kinds then
    local kinds = {}
    for _, kind in ipairs(flag.kinds) do kinds[ngx.decode_base64(kind)] = true end
    flag.kinds = kinds
  end
  assert(flag.bits > 0 and flag.bits <= 8 * #flag.filter, "the filter is cut short")
  -- Timed from before the question was sent, the flag ends here before it does anywhere else.
  flag.ends = asked_at + flag.lasts_ms / 1000
  local growth = #flag.filter - (earlier and #earlier.filter or 0)
  return filter_bytes + growth <= MAX_FILTER_BYTES and flag or nil
end

-- Reports the sale's refusals, and renews its flag, until a whole lease has passed without one.
local function keep_borrowing(_, sale_id, sale)
  local failures, wants_flag = 0, true
  repeat
    local refused, asked_at = sale.refused, now()
    sale.refused, wants_flag = {}, wants_flag and not ngx.worker.exiting()
    if not wants_flag then set_flag(sale, nil) end
    local question = {refused = refused, wants_flag = wants_flag, kinds = take_kinds(sale),
      version = sale.flag and sale.flag.version}
    local is_answered, answer = pcall(ask, sale_id, question)
    local is_read, flag = false, answer
    if is_answered then
      is_read, flag = pcall(read_flag, answer, sale.flag, asked_at)
    else
      for code, count in pairs(refused) do sale.refused[code] = (sale.refused[code] or 0) + count end
    end
    failures = is_read and 0 or failures + 1
    if failures == 1 then ngx.log(ngx.WARN, "The edge got no flag for sale ", sale_id, ": ", flag) end
    set_flag(sale, is_read and flag or nil)
    ngx.sleep(sale.flag and math.max(0.05, sale.flag.ends - RENEW_BEFORE_S - now()) or RETRY_S)
    wants_flag = sale.flag ~= nil
  until not next(sale.refused) or failures == MAX_RETRIES
  set_flag(sale, nil)
  sales[sale_id], watched = nil, watched - 1
end

-- Takes note of a 409 from the gate. Only a real sale gives one, so made-up numbers are never remembered.
function flags.notice(sale_id, kind)
  if string.byte(sale_id) == 48 then return end  -- 48 is a leading zero.
  if sales[sale_id] then return count_kind(sales[sale_id], kind) end
  if now() > passed_on_since + 1 then passed_on, passed_on_since = {}, now() end
  local sale = passed_on[sale_id] or {refused = {}, kinds = {}, kinds_seen = 0, passed_on = 0}
  passed_on[sale_id], sale.passed_on = sale, sale.passed_on + 1
  count_kind(sale, kind)
  if sale.passed_on >= CROWD_PER_S and watched < MAX_SALES and ngx.timer.at(0, keep_borrowing, sale_id, sale) then
    sales[sale_id], watched, passed_on[sale_id] = sale, watched + 1, nil
  end
end

return flags
