#!lua
-- Decides who may have a challenge, or a purchase URL, and keeps the challenges' answers.
-- args     route: 'challenge' or 'ticket'; rate, challenge_seconds
--          requests: {{buyer, eligibility, challenge, answer}, ...}
-- Returns  for each, "ok" or a refusal
-- keys: challenge
-- include prelude: read_sale, LEASED_UNTIL, now_ms, follow_slots, closed_reason, on_sale, args, eligibility_refusal,
--   prefix
-- include attempts: attempts_of, buyers_of
local sale = read_sale('left', LEASED_UNTIL, 'ready_ms', 'closed_ms', 'closed_as')
if not sale then return 'missing' end
local now = now_ms()
follow_slots(sale, now)
local closed = closed_reason(sale, now)
  or (on_sale(sale, now) == 0 and 'sold_out')

local attempts = attempts_of(args.route, buyers_of(args.requests), now)

local function decide(i, request)
  local refused = eligibility_refusal(sale, request.eligibility) or attempts.count(i) or closed
  if refused then return refused end
  if sale.entry == 'raffle' then return 'raffle' end
  if sale.entry == 'queue' then return 'forbidden' end
  local challenge = prefix .. 'challenge:' .. request.challenge .. ':' .. request.buyer
  if args.route == 'challenge' then
    redis.call('SET', challenge, request.answer, 'EX', args.challenge_seconds)
  elseif sale.entry == 'captcha' and redis.call('GETDEL', challenge) ~= request.answer then
    return 'captcha_failed'
  end
  return 'ok'
end

local answers = {}
for i, request in ipairs(args.requests) do answers[i] = decide(i, request) end
attempts.store()
return answers
