-- The edge is two programs, seckill_flags.lua and seckill_gather.lua. This is what they share: the way to a
-- web process, the way out on an error, and a clock. seckill/features/edge/ is the other side.
local ffi = require "ffi"

local door = {}
local port

function door.set_up(its_port)
  local secret = os.getenv("SECKILL_EDGE_SECRET")
  port, door.secret = its_port, secret ~= "" and secret or nil
  if not door.secret then ngx.log(ngx.WARN, "Without SECKILL_EDGE_SECRET, the edge is a plain proxy.") end
end

-- Lets this function answer a purchase. If it returns or fails, nginx passes the request on.
function door.try(answer)
  if ngx.req.get_method() ~= "POST" then return end
  local is_ok, failure = pcall(answer)
  if not is_ok then ngx.log(ngx.ERR, "The edge failed, and passes the request on: ", failure) end
end

-- Returns the socket from which the answer's body can be read, and the answer's head. Raises unless that says 200.
-- HTTP/1.0 has no chunks, so a body of unknown length comes as it is.
function door.post(path, body, timeout_ms)
  local socket = ngx.socket.tcp()
  socket:settimeout(timeout_ms)
  assert(socket:connect("127.0.0.1", port))
  assert(socket:send({"POST ", path, " HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n",
    "Authorization: Edge ", door.secret, "\r\nContent-Length: ", #body, "\r\n\r\n", body}))
  local head = assert(socket:receiveuntil("\r\n\r\n")())
  local status = string.sub(head, 10, 12)
  assert(status == "200", "a web server answered " .. status)
  return socket, head
end

function door.hang_up(socket, head)
  if string.find(head, "Connection: keep-alive", 1, true) then socket:setkeepalive() else socket:close() end
end

-- nginx's own clock is the wall clock, which may step. A lease must be timed by one that does not.
ffi.cdef [[
  typedef struct { long seconds, nanoseconds; } seckill_time;
  int seckill_clock(int, seckill_time *) asm("clock_gettime");
]]
local MONOTONIC, time = 1, ffi.new("seckill_time")

function door.now()
  ffi.C.seckill_clock(MONOTONIC, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) / 1e9
end

return door
