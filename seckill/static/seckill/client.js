// Calls Seckill's buyer routes, and retries so that a lost answer never buys twice. A shop may use this client on its
// own pages, or in Node. client.d.ts has its types.
import { afterAnswer, afterSolving, anotherChallenge, backoffMs, beginAttempt, captchaOf, requestOf } from "./attempt.js";
import { storageNamed } from "./storage.js";

const TIMEOUT_MS = 10_000;
const MAX_TRIES = 30;
const CHECKOUT_TRIES = 3; // After these, the buyer may rather try another provider.
const CACHED_MS = 1500; // A sale's answer may be this old when nginx sends it.

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const retryAfterMs = (response) => 1000 * Number(response?.headers.get("Retry-After")) || 0;

/** WeChat Pay needs to know, since a phone cannot scan its own screen. This function is internal. */
export const thisDevice = () => (globalThis.navigator?.userAgent?.includes("Mobi") ? "mobile" : "desktop");

/** Reports the server's refusal by its API `code`. The code "unavailable" means that the outcome is unknown. */
export class Refusal extends Error {
  constructor(code, detail = code) {
    super(detail);
    this.code = code;
  }
}

/** Returns the buyer that a token names by this claim, or null if it cannot be read. Only the server verifies it. */
export function buyerOf(token, claim = "sub") {
  try {
    const payload = atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"));
    const fields = JSON.parse(new TextDecoder().decode(Uint8Array.from(payload, (byte) => byte.charCodeAt(0))));
    const id = String(fields[claim] ?? claim.split(".").reduce((found, name) => found?.[name], fields) ?? fields.sub);
    const name = String(fields.name ?? fields.preferred_username ?? fields.email ?? fields.sub ?? id);
    return { id, name, token, endsAt: 1000 * fields.exp };
  } catch {
    return null;
  }
}

export class SeckillClient {
  #clockOffset = -Infinity;
  #lastToken = null;
  #fetch;

  constructor({ baseUrl = "", token = null, storage = storageNamed("localStorage"), fetch = (...call) => globalThis.fetch(...call) } = {}) {
    Object.assign(this, { baseUrl: String(baseUrl).replace(/\/+$/, ""), token, storage });
    this.#fetch = (...call) => fetch(...call); // A browser's own refuses to be called as our method.
  }

  /** Returns the server's time in ms, once `sale` has answered, however wrong the device's clock is. */
  now() {
    return Date.now() + this.#clockOffset;
  }

  sale(id) {
    return this.request("GET", `/api/v1/sales/${id}`, { anonymous: true });
  }

  campaign(id) {
    return this.request("GET", `/api/v1/campaigns/${id}`, { anonymous: true });
  }

  async orders(saleId) {
    return (await this.request("GET", `/api/v1/orders?sale=${saleId}`)).results;
  }

  /** Gives or corrects the order's delivery address, and resolves with the order. A Refusal's `errors` name wrong parts. */
  setAddress(orderId, address) {
    return this.request("PUT", `/api/v1/orders/${orderId}/address`, { body: address });
  }

  /** This and `checkout` may wait minutes for an earlier checkout to lapse. `onWait(seconds)` hears how long. */
  cancel(orderId, { onWait } = {}) {
    return this.request("POST", `/api/v1/orders/${orderId}/cancel`, { onWait });
  }

  /**
   * Opens the order's checkout, or finds the one that it has. Show its `qr_code` if it has one, and else send the
   * buyer to its `url`. They come back to `returnUrl`, or to Seckill's own page.
   */
  checkout(orderId, { provider, returnUrl, onWait } = {}) {
    const body = { provider, return_url: returnUrl, device: thisDevice() };
    return this.request("POST", `/api/v1/orders/${orderId}/checkout`, { body, onWait, tries: CHECKOUT_TRIES });
  }

  /** Has the provider asked whether the order is paid, and resolves with the order. Call it when the buyer comes back. */
  refreshCheckout(orderId) {
    return this.request("POST", `/api/v1/orders/${orderId}/checkout/refresh`, { tries: CHECKOUT_TRIES });
  }

  /** A `buy` that is waiting in this room, on any device, rejects with the code "no_place". */
  leaveQueue(saleId) {
    return this.request("DELETE", `/api/v1/sales/${saleId}/queue`);
  }

  /** Resolves with a page of sales, and the address of the next. `filters` are those of `GET /sales`. */
  sales(filters = {}) {
    return this.request("GET", `/api/v1/sales?${new URLSearchParams(filters)}`, { anonymous: true });
  }

  /** Enters a raffle or joins a waiting list, or changes the buyer's entry there. Resolves with the entry. */
  enter(saleId, { quantity = 1, sku, reference } = {}) {
    // Mail about the entry is in the page's language. CORS allows only some characters in that header.
    const language = globalThis.document?.documentElement?.lang?.replace(/[^a-z0-9]/gi, "-");
    return this.request("PUT", `/api/v1/sales/${saleId}/entry`, { body: { quantity, sku, reference }, language });
  }

  /** Resolves with the buyer's entry, or with null if they have none. */
  async entry(saleId) {
    try {
      return await this.request("GET", `/api/v1/sales/${saleId}/entry`);
    } catch (error) {
      if (error.code === "not_found") return null;
      throw error;
    }
  }

  /** Resolves with the buyer's last entry in each sale, newest first. */
  async entries() {
    const entries = [];
    for (let query = ""; query !== null; ) {
      const { results, next } = await this.request("GET", `/api/v1/entries${query}`);
      entries.push(...results);
      query = next && new URL(next).search;
    }
    return entries;
  }

  withdraw(saleId) {
    return this.request("DELETE", `/api/v1/sales/${saleId}/entry`);
  }

  /** Returns the quantity of a purchase that a reload interrupted, or 0. Call `buy` again to finish it. */
  unfinished(saleId) {
    const wanted = this.#recall(saleId);
    return wanted?.running ? wanted.quantity : 0;
  }

  /**
   * Passes the sale's entry rule, buys, and resolves with the order. Rejects with a Refusal.
   * `sku` names the variant. `reference` is the shop's own text, which the order keeps.
   * With the `price` and `currency` that the buyer saw, it buys at no other.
   * `onProgress(step, place)` hears "waiting", "buying", "retrying" and "queued".
   * `solveCaptcha(url, wasWrong, kind)` resolves with what the buyer typed, or with `{kind}` to get another captcha.
   * A kind is "image" or "audio", and `captchaKind` is that of the first.
   */
  async buy(sale, { quantity = 1, sku, reference, price, currency, onProgress = () => {}, solveCaptcha, captchaKind } = {}) {
    await this.#freshToken().catch(() => {}); // It names the slot. If it fails, so will the first request.
    // The key outlives a refusal too: an earlier try that timed out may still win with it.
    const earlier = this.#recall(sale.id);
    if (earlier?.running) [sku, reference] = [sku ?? earlier.sku, reference ?? earlier.reference];
    const isSame = earlier?.quantity === quantity && earlier.sku === sku && earlier.reference === reference;
    const key = isSame ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
    const wanted = { key, quantity, sku, reference, price, currency, sent: isSame && earlier.sent, running: true };
    this.#remember(sale.id, wanted);
    try {
      const order = await this.#run(sale, wanted, { onProgress, solveCaptcha, captchaKind });
      this.#remember(sale.id, null);
      return order;
    } catch (error) {
      wanted.running = ["unavailable", "unauthenticated"].includes(error.code);
      this.#remember(sale.id, error.spent ? null : wanted);
      throw error;
    }
  }

  /** Makes one call, and repeats it under jittered backoff after a 429, a 5xx or a dropped connection. */
  async request(method, path, { body, key, anonymous, language, onRetry, onWait, tries = MAX_TRIES } = {}) {
    for (let tried = 1; ; tried++) {
      const answer = await this.send({ method, path, body, key, anonymous, language });
      if (!answer.code) return answer.body;
      if (answer.code === "checkout_still_open" && tried < MAX_TRIES) {
        onWait?.(answer.retryAfterMs / 1000);
        await sleep(answer.retryAfterMs);
        continue;
      }
      if (!answer.mayRetry || tried >= tries) throw asRefusal(answer);
      onRetry?.();
      await sleep(backoffMs(tried, answer));
    }
  }

  /** Makes one call and never rejects. The answer has a `code` unless it succeeded. This method is internal. */
  async send({ method, path, body, key, anonymous, language }) {
    const headers = {};
    try {
      // A token that is text is read at once, so that a request is sent for the buyer for whom it was made.
      const token = !anonymous && (typeof this.token === "function" ? await this.#freshToken() : this.token);
      if (token) headers.Authorization = `Bearer ${token}`;
    } catch (error) {
      return { code: "unauthenticated", detail: `No token could be had: ${error?.message ?? error}` };
    }
    if (key) headers["Idempotency-Key"] = key;
    if (language) headers["Accept-Language"] = language;
    if (body) headers["Content-Type"] = "application/json";
    const [sentAt, jitter] = [Date.now(), Math.random()];
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), TIMEOUT_MS);
    let response;
    try {
      // After Back, a browser would answer from its cache, with what it fetched for another buyer.
      const options = { method, headers, signal: deadline.signal, body: JSON.stringify(body), cache: "no-store" };
      response = await this.#fetch(this.baseUrl + path, options);
      const content = response.status === 204 ? null : await response.json();
      if (content?.server_time) this.#setClock(Date.parse(content.server_time), sentAt);
      if (response.ok) return { body: content, jitter };
      if (response.status < 500 && response.status !== 429 && content.code) {
        const { code, detail, limit, errors } = content;
        return { code, detail, limit, errors, retryAfterMs: retryAfterMs(response), jitter };
      }
    } catch {
      // No answer came, or a proxy sent its own page.
    } finally {
      clearTimeout(timer);
    }
    const code = response?.status === 429 ? "rate_limited" : "unavailable";
    return { code, mayRetry: true, retryAfterMs: retryAfterMs(response), jitter };
  }

  async #freshToken() {
    this.#lastToken = typeof this.token === "function" ? await this.token() : this.token;
    return this.#lastToken;
  }

  /** Every answer is a little old, so the highest offset is best, unless the device's clock was moved. */
  #setClock(serverTime, sentAt) {
    const atLeast = serverTime - Date.now();
    this.#clockOffset = Math.max(atLeast, Math.min(this.#clockOffset, serverTime + CACHED_MS - sentAt));
  }

  async #run(sale, wanted, { onProgress, solveCaptcha, captchaKind }) {
    let attempt = beginAttempt(sale, { ...wanted, captchaKind });
    for (let purchases = 0; attempt.step !== "won"; await sleep(attempt.waitMs)) {
      if (attempt.step === "solve") {
        const { url, kind } = captchaOf(attempt);
        const typed = await solveCaptcha(url, attempt.lastChallenge === "wrong", kind);
        attempt = typed?.kind ? anotherChallenge(attempt, null, typed.kind) : afterSolving(attempt, typed, Date.now());
      }
      if (attempt.step === "buy" && !attempt.failures) {
        if (++purchases > MAX_TRIES) throw new Refusal("unavailable");
        this.#remember(sale.id, Object.assign(wanted, { sent: true }));
        onProgress("buying");
      }
      const [step, answer] = [attempt.step, await this.send(requestOf(attempt))];
      attempt = afterAnswer(attempt, answer, sale, Date.now());
      if (attempt.refusal || attempt.failures >= MAX_TRIES) throw asRefusal(attempt.refusal ?? answer);
      if (step === "buy" && attempt.failures) onProgress("retrying");
      else if (step === "buy" && attempt.step === "settle") onProgress("queued");
      else if (attempt.step === "wait" && !answer.code) onProgress("waiting", attempt.place);
    }
    return attempt.order;
  }

  #recall(saleId) {
    return JSON.parse(this.storage.getItem(this.#slot(saleId)));
  }

  #remember(saleId, wanted) {
    if (wanted) this.storage.setItem(this.#slot(saleId), JSON.stringify(wanted));
    else this.storage.removeItem(this.#slot(saleId));
  }

  /** Names the storage slot after the buyer, so that the next person at this device does not resume the purchase. */
  #slot(saleId) {
    const token = typeof this.token === "function" ? this.#lastToken : this.token;
    return `seckill:${saleId}:${buyerOf(token)?.id ?? ""}`;
  }
}

function asRefusal({ code, detail, limit, errors, isSpent }) {
  return Object.assign(new Refusal(code, detail), { limit, errors, spent: Boolean(isSpent) });
}
