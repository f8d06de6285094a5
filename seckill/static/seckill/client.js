// A client for Seckill's buyer routes. It has no dependencies, and a shop may use it on its own pages.

const TIMEOUT_MS = 10_000;
const MAX_TRIES = 30;
const MAX_BACKOFF_MS = 8000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The server said no. `code` is the contract's; "unavailable" means the outcome is unknown. */
export class Refusal extends Error {
  constructor(code, detail = code) {
    super(detail);
    this.code = code;
  }
}

export class SeckillClient {
  #clockOffset = -Infinity;

  constructor({ baseUrl = "", token = null, storage = localStorage } = {}) {
    Object.assign(this, { baseUrl, token, storage });
  }

  /** The server's time in ms, once `sale` has answered. The device's own clock plays no part. */
  now() {
    return performance.now() + this.#clockOffset;
  }

  async sale(id) {
    const sale = await this.request("GET", `/api/v1/sales/${id}`, { anonymous: true });
    // Every answer is a little old when it arrives, so the latest estimate is the best one.
    this.#clockOffset = Math.max(this.#clockOffset, Date.parse(sale.server_time) - performance.now());
    return sale;
  }

  async orders(saleId) {
    return (await this.request("GET", `/api/v1/orders?sale=${saleId}`)).results;
  }

  cancel(orderId) {
    return this.request("POST", `/api/v1/orders/${orderId}/cancel`);
  }

  leaveQueue(saleId) {
    return this.request("DELETE", `/api/v1/sales/${saleId}/queue`);
  }

  /** The quantity of a purchase that a reload interrupted, or 0. Call `buy` again to finish it. */
  unfinished(saleId) {
    const attempt = this.#attempt(saleId);
    return attempt?.running ? attempt.quantity : 0;
  }

  /**
   * Passes the sale's entry rule, buys, and resolves with the order. Rejects with a Refusal.
   * `sku` names the variant. `reference` is the shop's own text, which the order keeps.
   * `onProgress(step, place)` hears "waiting", "buying", "retrying" and "queued".
   * `solveCaptcha(image, wasWrong)` resolves with what the buyer typed.
   */
  async buy(sale, { quantity = 1, sku, reference, onProgress = () => {}, solveCaptcha } = {}) {
    // The key outlives a refusal too: an earlier try that timed out may still win with it.
    let attempt = this.#attempt(sale.id);
    if (attempt?.running) [sku, reference] = [sku ?? attempt.sku, reference ?? attempt.reference];
    if (attempt?.quantity !== quantity || attempt.sku !== sku || attempt.reference !== reference) {
      attempt = { key: crypto.getRandomValues(new Uint32Array(4)).join("-"), quantity, sku, reference };
    }
    this.#remember(sale.id, Object.assign(attempt, { running: true }));
    try {
      const order = await this.#purchase(sale, attempt, { onProgress, solveCaptcha });
      this.#remember(sale.id, null);
      return order;
    } catch (error) {
      attempt.running = ["unavailable", "unauthenticated"].includes(error.code);
      this.#remember(sale.id, error.spent ? null : attempt);
      throw error;
    }
  }

  /** One call, repeated under jittered backoff after a 429, a 5xx or a dropped connection. */
  async request(method, path, { body, key, anonymous, onRetry, tries = MAX_TRIES } = {}) {
    const headers = {};
    if (this.token && !anonymous) headers.Authorization = `Bearer ${this.token}`;
    if (key) headers["Idempotency-Key"] = key;
    if (body) headers["Content-Type"] = "application/json";
    for (let tried = 1; ; tried++) {
      let response, answer;
      try {
        const signal = AbortSignal.timeout(TIMEOUT_MS);
        response = await fetch(this.baseUrl + path, { method, headers, signal, body: JSON.stringify(body) });
        answer = response.status === 204 ? null : await response.json();
      } catch {
        response = null;
      }
      if (response?.ok) return answer;
      if (response?.status < 500 && response.status !== 429) {
        // A refusal with a Location is of a purchase that was accepted and then failed.
        throw Object.assign(new Refusal(answer.code, answer.detail), { spent: response.headers.has("Location") });
      }
      if (tried >= tries) throw new Refusal(response?.status === 429 ? "rate_limited" : "unavailable");
      onRetry?.();
      const floorMs = 1000 * Number(response?.headers.get("Retry-After") ?? 0);
      await sleep(floorMs + Math.random() * Math.min(MAX_BACKOFF_MS, 250 * 2 ** tried));
    }
  }

  async #purchase(sale, attempt, hooks) {
    const bare = `/api/v1/sales/${sale.id}/purchases`;
    const { key, quantity, sku, reference } = attempt;
    const onRetry = () => hooks.onProgress("retrying");
    // A key that was sent before may have won, and a replay needs no ticket.
    let url = sale.entry === "open" || attempt.sent ? bare : null;
    for (let round = 0; round < MAX_TRIES; round++) {
      url ??= await this.#enter(sale, hooks);
      this.#remember(sale.id, Object.assign(attempt, { sent: true }));
      hooks.onProgress("buying");
      try {
        const accepted = await this.request("POST", url, { key, body: { quantity, sku, reference }, onRetry });
        hooks.onProgress("queued");
        const order = await this.#settled(`${bare}/${accepted.order_id}`);
        if (order) return order;
      } catch (error) {
        // When only this variant is gone, the buyer keeps their turn, and may choose another.
        const isSoldOut = error.code === "sold_out" && !(sku && (await this.sale(sale.id)).remaining);
        const keepsPlace = sale.entry === "queue" && (isSoldOut || ["paused", "not_started"].includes(error.code));
        if (error.spent || !(keepsPlace || error.code?.startsWith("ticket_"))) throw error;
        if (url !== bare) await sleep(1000);
        url = null;
      }
    }
    throw new Refusal("unavailable");
  }

  /** The order, or null if the purchase must be sent again to learn the truth. */
  async #settled(path) {
    for (let waitMs = 150; ; waitMs = Math.min(2000, waitMs * 1.5)) {
      await sleep(waitMs);
      let result;
      try {
        result = await this.request("GET", path);
      } catch (error) {
        if (error.code === "not_found") return null;
        throw error;
      }
      if (result.state === "ordered") return this.request("GET", `/api/v1/orders/${result.order_id}`);
      if (result.code === "duplicate") return null;
      if (result.state === "failed") throw Object.assign(new Refusal(result.code), { spent: true });
    }
  }

  async #enter(sale, { onProgress, solveCaptcha }) {
    const base = `/api/v1/sales/${sale.id}`;
    while (sale.entry === "queue") {
      const place = await this.request("PUT", `${base}/queue`);
      if (place.purchase_url) return place.purchase_url;
      if (place.state === "limit_reached") throw new Refusal(place.state);
      onProgress("waiting", place);
      await sleep(place.poll_after_seconds * 1000 * (0.9 + Math.random() / 5));
    }
    for (let wasWrong = false; ; wasWrong = true) {
      let body;
      if (sale.entry === "captcha") {
        const { challenge_id, image } = await this.request("POST", `${base}/challenges`);
        body = { challenge_id, answer: await solveCaptcha(image, wasWrong) };
      }
      try {
        return (await this.request("POST", `${base}/tickets`, { body })).purchase_url;
      } catch (error) {
        if (!body || error.code !== "captcha_failed") throw error;
      }
    }
  }

  #attempt(saleId) {
    return JSON.parse(this.storage.getItem(this.#slot(saleId)));
  }

  #remember(saleId, attempt) {
    if (attempt) this.storage.setItem(this.#slot(saleId), JSON.stringify(attempt));
    else this.storage.removeItem(this.#slot(saleId));
  }

  /** Named after the buyer, so that the next person at this device does not resume the purchase. */
  #slot(saleId) {
    let buyer = "";
    try {
      buyer = JSON.parse(atob(this.token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub;
    } catch {
      // The server will refuse this token, and say why.
    }
    return `seckill:${saleId}:${buyer}`;
  }
}
