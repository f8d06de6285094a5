-- nginx sends the purchases that arrive together to a web process as one call, and hands out the answers.
-- That is far cheaper than a request for each. It knows no rule: every answer is the gate's own.
--
-- A purchase that gets no answer in this way is passed on alone, as by a plain proxy. Its key makes that safe.
-- seckill/features/edge/gathering.py is the other side, and describes the format.
local buffer, semaphore = require "string.buffer", require "ngx.semaphore"
local bytes, door, flags = require "seckill_bytes", require "seckill_door", require "seckill_flags"
local find, sub = string.find, string.sub

local MAX_PURCHASES, MAX_BYTES = 512, 900000  -- With one more purchase, a call still has less than 1 MiB.
local MAX_CALLS = 50  -- With the flags' timers, this stays below nginx's limit of 256.
-- A call has a large fixed cost. So a batch fills while an earlier call is under way, and then until it is as
-- large as the crowd that was there when that call ended. These are the limits of the two waits.
local EARLIER_CALL_S, CROWD_S = 0.02, 0.003
local TIMEOUT_S, REST_S = 11, 1
local ALONE = 0  -- This stands in place of a status.

local gather = {}
local filling
local calls, crowd, rests_until = 0, 0, 0

local function wake(batch)
  if batch.waiting > 0 then batch.news:post(batch.waiting) end
  batch.waiting = 0
end

-- Notes where each answer of this part starts, and returns how many it has.
local function find_answers(batch, part)
  local at, count = 1, 0
  while at < #part do
    local start = find(part, " ", at, true) + 1
    local number = tonumber(sub(part, at, start - 2))
    batch.parts[number], batch.starts[number] = part, start
    at, count = find(part, "\0", start, true) + 1, count + 1
  end
  return count
end

local function call(batch)
  local socket, head = door.post("/_edge/purchases/" .. batch.count, batch.fields:get(), 1000 * TIMEOUT_S)
  local answered = 0
  while answered < batch.count do
    local size = tonumber((assert(socket:receive())))
    answered = answered + find_answers(batch, (assert(socket:receive(size))))
    wake(batch)
  end
  door.hang_up(socket, head)
end

local function send(_, batch)
  if calls > 1 then batch.turn:wait(EARLIER_CALL_S) end
  if filling == batch and batch.count < crowd then
    batch.wanted = crowd
    batch.turn:wait(CROWD_S)
  end
  if filling == batch then filling = nil end
  local is_ok, failure = pcall(call, batch)
  calls, crowd = calls - 1, batch.count + (filling and filling.count or 0)
  if not is_ok then
    ngx.log(ngx.WARN, "The edge's call failed, so it passes each purchase on alone: ", failure)
    batch.has_failed, rests_until = true, door.now() + REST_S
    wake(batch)
  end
  if filling and not filling.wanted then filling.turn:post() end
end

local function new_batch()
  if calls >= MAX_CALLS or door.now() < rests_until then return nil end
  local batch = {fields = buffer.new(), parts = {}, starts = {}, count = 0, waiting = 0,
    news = semaphore.new(), turn = semaphore.new()}
  if not ngx.timer.at(0, send, batch) then return nil end
  calls, filling = calls + 1, batch
  return batch
end

local function add_field(fields, variable)
  fields:putcdata(bytes.of(variable)):put("\0")
end

-- Returns the purchase's number in the batch, from 1.
local function join(batch, kind)
  local fields = batch.fields
  add_field(fields, "request_uri")
  add_field(fields, "http_authorization")
  add_field(fields, "http_idempotency_key")
  add_field(fields, "http_x_request_id")
  add_field(fields, "http_origin")
  fields:put(kind, "\0")
  batch.count = batch.count + 1
  if batch.count == batch.wanted or batch.count == MAX_PURCHASES or #fields > MAX_BYTES then
    filling = nil
    batch.turn:post()
  end
  return batch.count
end

local function answer(part, start, kind)
  local status = tonumber(sub(part, start, start + 2))
  if status == ALONE then return end
  if status == 409 then flags.notice(ngx.var.sale, kind) end
  ngx.status = status
  local body = bytes.add_headers(part, start + 3)
  ngx.print(sub(part, body, find(part, "\0", body, true) - 1))
  return ngx.exit(ngx.HTTP_OK)  -- This ends the request, and leaves its status as it is.
end

local function answer_from_a_batch()
  local kind = flags.read_kind()
  local batch = kind and not find(kind, "\0", 1, true) and (filling or new_batch())
  if not batch then return end
  local number = join(batch, kind)
  repeat
    batch.waiting = batch.waiting + 1
    if batch.has_failed or not batch.news:wait(2 * TIMEOUT_S) then return end
  until batch.parts[number]
  return answer(batch.parts[number], batch.starts[number], kind)
end

function gather.gather()
  if door.secret then door.try(answer_from_a_batch) end
end

return gather
