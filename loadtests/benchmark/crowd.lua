-- wrk's script: distinct buyers with real tokens and distinct keys, answers counted by status.
-- When the time or the count is used up, it sends only fillers until every real request is
-- answered, so that the answers can be compared exactly with what was stored.
-- Arguments: tokens file, method, requests, seconds, share of repeats, first sale, sales, path
local ffi = require('ffi')
ffi.cdef [[
  typedef struct { long seconds, nanos; } timespec;
  int clock_gettime(int, timespec *); int getpid(void); int kill(int, int);
]]
local FILLER, FILLER_STATUS = 'DELETE /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n', 405
local clock, threads = ffi.new('timespec'), {}
local tokens, method, limit, seconds, repeats, first_sale, sales, path
local recent, sent, answered, started, closed, checked = {}, 0, 0, nil, false, false
statuses, elapsed, distinct = {}, 0, 0

local function now()
  ffi.C.clock_gettime(1, clock)
  return tonumber(clock.seconds) + tonumber(clock.nanos) / 1e9
end

function setup(thread) threads[1] = thread end

function init(args)
  tokens, method, path = assert(io.open(args[1])), args[2], args[8]
  limit, seconds, repeats = tonumber(args[3]), tonumber(args[4]), tonumber(args[5])
  first_sale, sales = tonumber(args[6]), tonumber(args[7])
  math.randomseed(1)
end

function request()
  if not checked then checked = true return FILLER end  -- wrk parses one request before it starts.
  started = started or now()
  closed = closed or sent >= limit or now() - started >= seconds
  if closed then return FILLER end
  sent = sent + 1
  if distinct > 0 and math.floor(sent * repeats) > sent - 1 - distinct then
    return recent[math.random(math.min(distinct, 1000))]
  end
  local token = tokens:read()
  if not token then tokens:seek('set') token = tokens:read() end
  local body = method == 'POST' and '{"quantity":1}' or ''
  local text = string.format(
    '%s /api/v1/sales/%d/%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n'
      .. 'Idempotency-Key: %.6f-%016d\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s',
    method, first_sale + distinct % sales, path, token, started, distinct, #body, body)
  recent[distinct % 1000 + 1], distinct = text, distinct + 1
  return text
end

function response(status)
  if status ~= FILLER_STATUS then
    statuses[status], answered = (statuses[status] or 0) + 1, answered + 1
    elapsed = now() - started
  end
  if closed and answered == sent then
    answered = -1
    wrk.thread:stop()
    ffi.C.kill(ffi.C.getpid(), 2)  -- Wakes wrk's main thread, which then reports.
  end
end

function done(summary, latency)
  local counts, errors = {}, summary.errors
  for status, count in pairs(threads[1]:get('statuses')) do
    counts[#counts + 1] = string.format('"%d": %d', status, count)
  end
  print(string.format(
    '{"statuses": {%s}, "seconds": %f, "distinct": %d, "p99_ms": %f, "dropped": %d}',
    table.concat(counts, ', '), threads[1]:get('elapsed'), threads[1]:get('distinct'),
    latency:percentile(99) / 1000, errors.connect + errors.read + errors.write + errors.timeout))
end
