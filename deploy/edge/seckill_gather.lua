-- nginx sends the purchases that arrive together to a web process as one call, and hands out the answers.
-- That is far cheaper than a request for each. It knows no rule: every answer is the gate's own.
--
-- A purchase that gets no answer in this way is passed on alone, as by a plain proxy. Its key makes that safe.
-- seckill/features/edge/gathering.py is the other side, and describes the format.
local semaphore = require "ngx.semaphore"
local door, flags = require "seckill_door", require "seckill_flags"
local find, sub, var, header = string.find, string.sub, ngx.var, ngx.header

local MAX_PURCHASES, MAX_BYTES = 512, 900000  -- With one more purchase, a call still has less than 1 MiB.
local MAX_CALLS = 50  -- With the flags' timers, this stays below nginx's limit of 256.
-- A call has a large fixed cost. So a batch fills while an earlier call is under way, and then until it is as
-- large as the crowd that was there when that call ended. These are the limits of the two waits.
local EARLIER_CALL_S, CROWD_S = 0.02, 0.003
local TIMEOUT_S, REST_S = 11, 1
local ASKED, ANSWERED = 6, 5  -- The fields of a purchase, and those of an answer after its number.
local ALONE = "0"  -- This stands in place of a status.

local gather = {}
local filling
local calls, crowd, rests_until = 0, 0, 0

local function wake(batch)
  if batch.waiting > 0 then batch.news:post(batch.waiting) end
  batch.waiting = 0
end

-- Returns how many answers this part has.
local function read_answers(answers, part)
  local at, count = 1, 0
  while at < #part do
    local ending = find(part, "\0", at, true)
    local first = ANSWERED * tonumber(sub(part, at, ending - 1))
    for field = 1, ANSWERED do
      at = ending + 1
      ending = find(part, "\0", at, true)
      answers[first + field] = sub(part, at, ending - 1)
    end
    at, count = ending + 1, count + 1
  end
  return count
end

local function call(batch)
  local socket, head = door.post("/_edge/purchases/" .. batch.count, table.concat(batch.fields, "\0"), 1000 * TIMEOUT_S)
  local answered = 0
  while answered < batch.count do
    local size = tonumber((assert(socket:receive())))
    answered = answered + read_answers(batch.answers, (assert(socket:receive(size))))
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
  local batch = {fields = {}, answers = {}, count = 0, bytes = 0, waiting = 0,
    news = semaphore.new(), turn = semaphore.new()}
  if not ngx.timer.at(0, send, batch) then return nil end
  calls, filling = calls + 1, batch
  return batch
end

-- Returns the purchase's number in the batch.
local function join(batch, kind)
  local number, fields = batch.count, batch.fields
  local first = ASKED * number
  fields[first + 1], fields[first + 2] = var.request_uri, var.http_authorization or ""
  fields[first + 3], fields[first + 4] = var.http_idempotency_key or "", var.http_x_request_id or ""
  fields[first + 5], fields[first + 6] = var.http_origin or "", kind
  batch.count, batch.bytes = number + 1, batch.bytes + #fields[first + 1] + #fields[first + 2]
    + #fields[first + 3] + #fields[first + 4] + #fields[first + 5] + #fields[first + 6]
  if batch.count == batch.wanted or batch.count == MAX_PURCHASES or batch.bytes > MAX_BYTES then
    filling = nil
    batch.turn:post()
  end
  return number
end

local function set_headers(lines)
  local at = 1
  while at < #lines do
    local colon = find(lines, ": ", at, true)
    local ending = find(lines, "\r\n", colon, true)
    header[sub(lines, at, colon - 1)], at = sub(lines, colon + 2, ending - 1), ending + 2
  end
end

function gather.gather()
  if not door.secret or ngx.req.get_method() ~= "POST" then return end
  local kind = flags.read_kind()
  local batch = kind and not find(kind, "\0", 1, true) and (filling or new_batch())
  if not batch then return end
  local number, answers = join(batch, kind), batch.answers
  local first = ANSWERED * number
  while not answers[first + ANSWERED] do
    batch.waiting = batch.waiting + 1
    if batch.has_failed or not batch.news:wait(2 * TIMEOUT_S) then return end
  end
  local status, answer = answers[first + 1], answers[first + 5]
  if status == ALONE then return end
  if status == "409" then flags.notice(var.sale, kind) end
  ngx.status = tonumber(status)
  set_headers(answers[first + 2])
  set_headers(answers[first + 3])
  header["x-request-id"], header["content-length"] = answers[first + 4], #answer
  ngx.print(answer)
  return ngx.exit(ngx.HTTP_OK)  -- This ends the request, and leaves its status as it is.
end

return gather
