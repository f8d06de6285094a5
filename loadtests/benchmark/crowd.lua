-- wrk's script: sends the requests of a file, and counts the answers by status. When the time or
-- the count is used up, each connection begins a request that it never ends, until all the real ones
-- are answered. So the answers can be compared exactly with what was stored.
-- Arguments: the file, which has a line with its length before each request; requests; seconds
local ffi = require('ffi')
ffi.cdef [[
  typedef struct { long seconds, nanos; } timespec;
  int clock_gettime(int, timespec *); int getpid(void); int kill(int, int);
]]
local clock, threads, prepared = ffi.new('timespec'), {}, {}
local limit, seconds
local sent, answered, started, closed, checked = 0, 0, nil, false, false
statuses, elapsed = {}, 0

local function now()
  ffi.C.clock_gettime(1, clock)
  return tonumber(clock.seconds) + tonumber(clock.nanos) / 1e9
end

function setup(thread) threads[1] = thread end

function init(args)
  local file = assert(io.open(args[1], 'rb'))
  for length in file:lines() do prepared[#prepared + 1] = file:read(tonumber(length)) end
  limit, seconds = tonumber(args[2]), tonumber(args[3])
end

function request()
  if not checked then checked = true return prepared[1] end  -- wrk parses one request before it starts.
  started = started or now()
  closed = closed or sent >= limit or now() - started >= seconds
  if closed then return 'G' end
  sent = sent + 1
  return prepared[(sent - 1) % #prepared + 1]
end

function response(status)
  statuses[status], answered = (statuses[status] or 0) + 1, answered + 1
  elapsed = now() - started
  closed = closed or sent >= limit or elapsed >= seconds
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
  print(string.format('{"statuses": {%s}, "seconds": %f, "p99_ms": %f, "dropped": %d}',
    table.concat(counts, ', '), threads[1]:get('elapsed'),
    latency:percentile(99) / 1000, errors.connect + errors.read + errors.write + errors.timeout))
end
