// Steps through one attempt to buy, from the entry rule to the order. It says which request is next, and what the
// answer means. It has no clock and no network, so SeckillClient.buy and the sale page can both run it.
//
//   join, wait | challenge, solve, ticket | ticket  ->  buy  ->  settle  ->  read  ->  won | refused

const FIRST_STEP = { open: "buy", ticket: "ticket", captcha: "challenge", queue: "join", raffle: "buy" };
const CHALLENGE_LASTS_MS = 115_000; // The server keeps a challenge a little longer than this.
const AGAIN_MS = 1000;

/** Returns how long to wait after this many failed requests. */
export function backoffMs(failures, answer) {
  return answer.retryAfterMs + answer.jitter * Math.min(8000, 250 * 2 ** failures);
}

/**
 * `wanted` has the key, quantity, sku and reference, and may have the price and currency that were shown. A purchase
 * that was `sent` may have won, so it needs no ticket.
 * In a waiting room, one that `isPatient` goes on waiting when only its own variant is sold out. A `captchaKind` of
 * "audio" asks for captchas that are heard.
 */
export function beginAttempt(sale, wanted) {
  return { ...wanted, saleId: sale.id, step: wanted.sent ? "buy" : FIRST_STEP[sale.entry], waitMs: 0, failures: 0 };
}

/** Returns the next request, or undefined while a captcha waits for its buyer and once the attempt is over. */
export function requestOf({ saleId, step, key, quantity, sku, reference, price, currency, url, orderId, solution, captchaKind, isPeeking }) {
  const sale = `/api/v1/sales/${saleId}`;
  return {
    join: { method: "PUT", path: `${sale}/queue`, body: sku && { sku } },
    wait: { method: "GET", path: `${sale}/queue${isPeeking ? "?peek=true" : ""}` },
    challenge: { method: "POST", path: `${sale}/challenges`, body: captchaKind === "audio" ? { kind: "audio" } : undefined },
    ticket: { method: "POST", path: `${sale}/tickets`, body: solution },
    buy: { method: "POST", path: url ?? `${sale}/purchases`, key, body: { quantity, sku, reference, price, currency } },
    settle: { method: "GET", path: `${sale}/purchases/${orderId}` },
    read: { method: "GET", path: `/api/v1/orders/${orderId}` },
  }[step];
}

/** Tells whether a place in the waiting room waits for another variant than this one. */
export function isForAnother(place, sku) {
  return Boolean(place?.sku && sku) && place.sku !== sku;
}

/** Returns the captcha that waits for its buyer: its `kind`, and its picture or sound as a data: `url`. */
export function captchaOf({ challenge }) {
  return challenge.audio ? { kind: "audio", url: challenge.audio } : { kind: "image", url: challenge.image };
}

export function afterSolving(attempt, answer, now) {
  if (now - attempt.challenge.at > CHALLENGE_LASTS_MS) return anotherChallenge(attempt, "expired");
  return { ...attempt, step: "ticket", solution: { challenge_id: attempt.challenge.challenge_id, answer } };
}

export function anotherChallenge(attempt, because, captchaKind = attempt.captchaKind) {
  return { ...attempt, step: "challenge", lastChallenge: because, captchaKind };
}

/** `answer` is what SeckillClient.send gave for `requestOf(attempt)`. */
export function afterAnswer(attempt, answer, sale, now) {
  if (answer.mayRetry) {
    const failures = attempt.failures + 1;
    return { ...attempt, failures, waitMs: backoffMs(failures, answer) };
  }
  const answered = { ...attempt, failures: 0, waitMs: 0 };
  return answer.code ? afterRefusal(answered, answer, sale) : afterSuccess(answered, answer, now, attempt.waitMs);
}

function afterSuccess(attempt, { body, jitter }, now, waitedMs) {
  switch (attempt.step) {
    case "join":
      return afterPlace({ ...attempt, place: body }, body, jitter);
    case "wait":
      // A buyer has one place, and it belongs to whichever attempt named a variant last.
      if (attempt.sku && isForAnother(body, attempt.place.sku)) return refused({ ...attempt, place: body }, { code: "changed_elsewhere" });
      return afterPlace({ ...attempt, place: body }, body, jitter);
    case "challenge":
      return { ...attempt, step: "solve", challenge: { ...body, at: now } };
    case "ticket":
      return { ...attempt, step: "buy", url: body.purchase_url };
    case "buy":
      return { ...attempt, step: "settle", orderId: body.order_id, waitMs: 150 };
    case "settle":
      if (body.state === "queued") return { ...attempt, waitMs: Math.min(2000, waitedMs * 1.5) };
      if (body.state === "ordered") return { ...attempt, step: "read" };
      if (body.code === "duplicate") return { ...attempt, step: "buy", waitMs: AGAIN_MS };
      return refused(attempt, { code: body.code, isSpent: true });
    case "read":
      return { ...attempt, step: "won", order: body };
  }
}

function afterPlace(attempt, place, jitter) {
  if (place.state === "limit_reached") return refused(attempt, { code: place.state });
  if (place.others_left && !attempt.isPatient) return refused(attempt, { code: "sold_out" });
  if (!place.purchase_url) return { ...attempt, step: "wait", waitMs: place.poll_after_seconds * (900 + 200 * jitter) };
  return { ...attempt, step: "buy", url: place.purchase_url };
}

function afterRefusal(attempt, answer, sale) {
  const { code } = answer;
  if (code === "captcha_failed") return anotherChallenge(attempt, attempt.solution ? "wrong" : null);
  if (code === "not_found" && attempt.step === "wait") return refused(attempt, { code: "no_place" });
  // Only a PostgreSQL that has lost commits forgets a claim. Sent again, the key may win anew.
  if (code === "not_found" && attempt.step === "settle") return { ...attempt, step: "buy" };
  const keepsPlace = sale.entry === "queue" && ["sold_out", "paused", "not_started"].includes(code);
  if (!keepsPlace && !code.startsWith("ticket_")) return refused(attempt, answer);
  const step = sale.entry === "queue" && attempt.place ? "wait" : FIRST_STEP[sale.entry];
  return { ...attempt, step, url: null, waitMs: attempt.url || step === "buy" ? AGAIN_MS : 0 };
}

function refused(attempt, { code, detail, limit, isSpent = false }) {
  return { ...attempt, step: "refused", refusal: { code, detail, limit, isSpent } };
}
