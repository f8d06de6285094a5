// Models the server, and so knows the truth that the page must not contradict.

const iso = (ms) => new Date(ms).toISOString();
const HOLDING = ["pending_payment", "paid"];

export class World {
  now = 1_800_000_000_000;
  startsAt = this.now + 8000;
  endsAt = this.now + 3_600_000;
  hasOpened = false;
  isPaused = false;
  orders = []; // The orders are newest first. Each has its key, and the time from which it is stored.
  rooms = new Map(); // A buyer's turn comes at this time.
  challenges = new Map();
  entries = new Map();
  drawAt = this.now + 120_000;

  constructor({ entry, limit, skus, hasList }) {
    Object.assign(this, { entry, limit, hasList, left: new Map(skus.map((sku) => [sku, 3])) });
  }

  get remaining() {
    return [...this.left.values()].reduce((sum, units) => sum + units);
  }

  get state() {
    if (this.now >= this.endsAt) return "ended";
    return this.now < this.startsAt ? "scheduled" : this.stateOnceStarted;
  }

  get stateOnceStarted() {
    return this.isPaused ? "paused" : this.remaining ? "open" : "sold_out";
  }

  ordersOf(buyer) {
    return this.orders.filter((order) => order.buyer === buyer);
  }

  heldBy(buyer) {
    const held = this.ordersOf(buyer).filter((order) => HOLDING.includes(order.status));
    return held.reduce((units, order) => units + order.quantity, 0);
  }

  advance(ms) {
    this.now += ms;
    this.hasOpened ||= this.now >= this.startsAt;
    for (const order of this.orders) {
      if (order.status === "pending_payment" && this.now > Date.parse(order.pay_by) + 2000) this.end(order, "expired");
    }
    for (const [buyer, entry] of this.entries) this.#advanceEntry(buyer, entry);
  }

  get drawState() {
    if (this.entry !== "raffle") return null;
    const sinceMs = this.now - this.drawAt;
    return sinceMs < 0 ? "open" : sinceMs < 10_000 ? "closed" : sinceMs < 30_000 ? "awaiting_beacon" : "drawn";
  }

  #advanceEntry(buyer, entry) {
    const mayOffer = [null, "drawn"].includes(this.drawState);
    if (entry.state === "entered" && mayOffer) entry.state = "waiting";
    if (entry.state === "waiting" && mayOffer) entry.position = 2;
    if (["entered", "waiting"].includes(entry.state) && this.state === "ended") entry.state = "lost";
    if (entry.position && entry.state === "waiting" && this.state === "open" && this.left.get(entry.sku) >= entry.quantity) {
      const isOver = this.heldBy(buyer) + entry.quantity > this.limit;
      Object.assign(entry, isOver ? { state: "lost" } : { state: "won", order_id: this.#place(buyer, null, entry) });
    }
    if (entry.order_id && !HOLDING.includes(this.orders.find(({ id }) => id === entry.order_id).status)) entry.state = "lapsed";
  }

  #entry(buyer, method, { sku = "", quantity } = {}) {
    const entry = this.entries.get(buyer);
    const isFixed = entry?.state === "won" || (entry?.state === "entered" && this.drawState !== "open");
    if (method === "GET") return entry ? { body: structuredClone(entry) } : { code: "not_found" };
    if (isFixed) return { code: "invalid_transition" };
    if (method === "DELETE") return this.entries.delete(buyer), { body: null };
    if (!["open", "sold_out"].includes(this.state)) return this.#closed();
    if (!this.drawState && this.left.get(sku) >= quantity) return { code: "invalid_transition" };
    const state = this.drawState === "open" ? "entered" : "waiting";
    this.entries.set(buyer, { id: "e", sku, quantity, state, position: this.drawState ? null : 2 });
    return this.#entry(buyer, "GET");
  }

  debit(order) {
    Object.assign(order, { payment_processing: true, updated_at: iso(this.now) });
  }

  end(order, status) {
    Object.assign(order, { status, payment_processing: false, updated_at: iso(this.now) });
    if (status !== "paid") this.left.set(order.sku, this.left.get(order.sku) + order.quantity);
  }

  answer(buyer, { method, path, key, body }) {
    const [route, query] = path.replace(/^\/api\/v1(\/sales\/1)?\/?/, "").split("?");
    const [name, id, verb] = route.split("/");
    if (!name) return { body: this.#sale() };
    const stored = this.ordersOf(buyer).filter((order) => order.storedAt <= this.now);
    const order = stored.find((each) => each.id === id);
    if (verb === "cancel" && order.payment_processing) return { code: "invalid_transition" };
    const linkMs = order?.status === "pending_payment" ? order.linkLapsesAt - this.now : 0;
    if (verb === "cancel" && linkMs > 0) return { code: "checkout_still_open", retryAfterMs: linkMs };
    if (verb === "cancel" && order.status === "pending_payment") this.end(order, "cancelled");
    if (verb === "cancel" && order.status !== "cancelled") return { code: "invalid_transition" };
    if (name === "orders") return { body: structuredClone(order ?? { results: stored }) };
    if (name === "purchases" && id) return { body: { state: order ? "ordered" : "queued" } };
    if (name === "purchases") return this.#buy(buyer, key, body, query);
    if (name === "entry") return this.#entry(buyer, method, body);
    return name === "queue" ? this.#room(buyer, method, query) : this.#ticket(buyer, name, body);
  }

  #sale() {
    const variants = [...this.left].map(([sku, remaining]) => ({ sku, remaining }));
    const times = { starts_at: iso(this.startsAt), ends_at: iso(this.endsAt), server_time: iso(this.now) };
    const rules = { entry: this.entry, per_buyer_limit: this.limit, seed: this.hasOpened ? "seed" : null };
    Object.assign(rules, { waiting_list: this.hasList, draw_state: this.drawState });
    return { id: 1, state: this.state, paused: this.isPaused, remaining: this.remaining, variants, ...times, ...rules };
  }

  #closed() {
    return this.state !== "open" && { code: this.state === "scheduled" ? "not_started" : this.state };
  }

  #buy(buyer, key, { sku = "", quantity }, ticket) {
    const earlier = this.ordersOf(buyer).find((order) => order.key === key);
    if (earlier && (earlier.sku !== sku || earlier.quantity !== quantity)) return { code: "idempotency_key_reused" };
    if (earlier) return { body: { order_id: earlier.id } };
    if (this.#closed()) return this.#closed();
    if (this.entry !== "open" && !ticket) return { code: "ticket_required" };
    if (this.heldBy(buyer) + quantity > this.limit) return { code: "limit_reached" };
    if (this.left.get(sku) < quantity) return { code: this.left.get(sku) ? "not_enough_stock" : "sold_out" };
    return { body: { order_id: this.#place(buyer, key, { sku, quantity }) } };
  }

  #place(buyer, key, { sku, quantity }) {
    this.left.set(sku, this.left.get(sku) - quantity);
    const id = String(900 + this.orders.length);
    const times = { storedAt: this.now + 700, pay_by: iso(this.now + 40_000), updated_at: iso(this.now) };
    this.orders.unshift({ id, buyer, key, sku, quantity, amount: "1.00", status: "pending_payment", ...times });
    return id;
  }

  #room(buyer, method, isPeeking) {
    if (this.state === "ended") return this.#closed();
    if (method === "DELETE") return this.rooms.delete(buyer), { body: null };
    if (method === "PUT" && !this.rooms.has(buyer)) this.rooms.set(buyer, this.now + 25_000);
    if (!this.rooms.has(buyer)) return { code: "not_found" };
    const waitS = Math.max(0, Math.ceil((this.rooms.get(buyer) - this.now) / 1000));
    const place = { position: this.state === "scheduled" ? null : 7, ahead: waitS, estimated_wait_seconds: 5 * waitS };
    if (this.heldBy(buyer) >= this.limit) return { body: { ...place, ahead: 0, state: "limit_reached", poll_after_seconds: 20 } };
    if (this.state !== "open" || waitS || isPeeking) {
      return { body: { ...place, state: this.remaining ? "waiting" : "sold_out", poll_after_seconds: waitS ? 8 : 1 } };
    }
    const turn = { purchase_url: "/api/v1/sales/1/purchases?ticket", turn_seconds_left: 10 };
    return { body: { ...place, ...turn, state: "admitted", poll_after_seconds: 1 } };
  }

  #ticket(buyer, name, body) {
    if (this.#closed()) return this.#closed();
    if (name === "challenges") return this.challenges.set(buyer, this.now), { body: { challenge_id: "c", image: "i" } };
    const isRight = body?.answer === "right" && this.now - this.challenges.get(buyer) < 120_000;
    if (this.entry === "captcha" && !isRight) return { code: "captcha_failed" };
    return { body: { purchase_url: "/api/v1/sales/1/purchases?ticket" } };
  }
}
