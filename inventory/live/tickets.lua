#!lua
-- Decides who may have a challenge, or a purchase URL, and keeps the challenges' answers.
-- args     requests: {{'challenge' or 'ticket', buyer, standing, challenge ID, answer}, ...},
--          all of one kind
--          rate, challenge_seconds
-- Returns  for each, "ok" or a refusal
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'starts_ms', 'ends_ms', 'paused', 'entry',
  'required_claim', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local now = now_ms()
local closed = closed_reason(sale, now)
  or (on_sale(sale, now) == 0 and 'sold_out')

local route = args.requests[1][1]
local rate_refusal, store_attempts = attempts_of(route, buyers_of(args.requests), now)

local function decide(i, _, buyer, standing, challenge_id, answer)
  local refused = eligibility_refusal(sale, standing) or rate_refusal(i) or closed
  if refused then return refused end
  if sale.entry == 'queue' then return 'forbidden' end
  local challenge = prefix .. 'challenge:' .. challenge_id .. ':' .. buyer
  if route == 'challenge' then
    redis.call('SET', challenge, answer, 'EX', args.challenge_seconds)
  elseif sale.entry == 'captcha' and redis.call('GETDEL', challenge) ~= answer then
    return 'captcha_failed'
  end
  return 'ok'
end

local answers = {}
for i, request in ipairs(args.requests) do answers[i] = decide(i, unpack(request)) end
store_attempts()
return answers
