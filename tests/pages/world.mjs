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
  named = new Map(); // A buyer's place waits for this variant.
  challenges = new Map();
  prices = { "": "1.00", S: "1.00", L: "2.00" };
  entries = new Map();
  drawAt = this.now + 120_000;
  #drawingMs = null; // The list has been closed for this long, while the sale had not ended.
  #lastEntryId = 0;
  slots = []; // Each but the first adds one unit of every variant, as soon as the slot before it ends.
  #slotsEnded = 0;
  campaignRoom = Infinity; // The buyers' orders in the campaign's other sales leave each this many units.
  refusingLimits = new Set();

  /** With `gapMs`, the sale has slots of 100 s, with that much time between them. */
  constructor({ entry, limit, skus, hasList, gapMs }) {
    Object.assign(this, { entry, limit, hasList, left: new Map(skus.map((sku) => [sku, 3])) });
    if (gapMs === undefined) return;
    this.slots = Array.from({ length: 12 }, (_, index) => {
      const start = this.startsAt + index * (100_000 + gapMs);
      return { start, end: start + 100_000, units: index > 8 ? null : skus.length * (index ? 1 : 3) };
    });
    this.endsAt = this.slots.at(-1).end;
  }

  get slot() {
    return this.slots[this.#slotsEnded];
  }

  get hasMoreToCome() {
    return this.slots.slice(this.#slotsEnded + 1).some(({ units }) => units);
  }

  get isBetweenSlots() {
    return this.#slotsEnded > 0 && this.state === "scheduled";
  }

  get remaining() {
    return [...this.left.values()].reduce((sum, units) => sum + units);
  }

  get state() {
    if (this.now >= this.endsAt) return "ended";
    return this.now < (this.slot?.start ?? this.startsAt) ? "scheduled" : this.stateOnceStarted;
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
    if (this.now >= this.slot?.end && this.slots[++this.#slotsEnded]?.units) {
      for (const [sku, units] of this.left) this.left.set(sku, units + 1);
    }
    this.hasOpened ||= this.now >= this.startsAt;
    for (const order of this.orders) {
      if (order.status === "pending_payment" && this.now > Date.parse(order.pay_by) + 2000) this.end(order, "expired");
    }
    if (this.state !== "ended" && this.#drawingMs !== null) this.#drawingMs += ms;
    if (this.state !== "ended" && this.now >= this.drawAt && !this.isPaused) this.#drawingMs ??= 0;
    for (const [buyer, entry] of this.entries) this.#advanceEntry(buyer, entry);
  }

  /** An end that has passed stays, once an entry has lost. */
  moveEnd(endsAt) {
    if (this.slots.length) endsAt = Math.min(endsAt, this.slots.at(-1).end);
    if (this.state !== "ended" || ![...this.entries.values()].some(({ state }) => state === "lost")) this.endsAt = endsAt;
  }

  get drawState() {
    if (this.entry !== "raffle") return null;
    if (this.#drawingMs === null) return "open";
    return this.#drawingMs < 10_000 ? "closed" : this.#drawingMs < 30_000 ? "awaiting_beacon" : "drawn";
  }

  /** Units go out in turns, so an entry may wait for a moment beside a free one. */
  #advanceEntry(buyer, entry) {
    const mayOffer = [null, "drawn"].includes(this.drawState);
    if (entry.state === "entered" && mayOffer) entry.state = "waiting";
    if (entry.state === "waiting" && mayOffer) entry.position = 2;
    if (["entered", "waiting"].includes(entry.state) && this.state === "ended") entry.state = "lost";
    const isTurn = !this.drawState || this.now % 8000 === 0;
    if (isTurn && entry.position && entry.state === "waiting" && this.state === "open" && this.left.get(entry.sku)) {
      const quantity = Math.min(entry.quantity, this.left.get(entry.sku), this.limit - this.heldBy(buyer));
      const wish = { sku: entry.sku, quantity, source: this.drawState ? "raffle" : "waiting_list" };
      Object.assign(entry, quantity > 0 ? { state: "won", order_id: this.#place(buyer, null, wish) } : { state: "lost" });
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
    if (!this.drawState && this.left.get(sku)) return { code: "invalid_transition" };
    if (quantity > this.limit - this.heldBy(buyer)) return { code: "limit_reached" };
    const mayChange = entry?.state === "entered" || (entry?.state === "waiting" && entry.sku !== sku);
    if (this.drawState && entry && !mayChange) return { code: "invalid_transition" };
    const state = this.drawState === "open" ? "entered" : "waiting";
    const position = [null, "drawn"].includes(this.drawState) ? 2 : null;
    this.entries.set(buyer, { id: `e${++this.#lastEntryId}`, sale: 1, sku, quantity, state, position, created_at: iso(this.now) });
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
    return name === "queue" ? this.#room(buyer, method, query, body) : this.#ticket(buyer, name, body);
  }

  #sale() {
    const variants = [...this.left].map(([sku, remaining]) => ({ sku, remaining, stock: 3, price: this.prices[sku] }));
    const times = { starts_at: iso(this.startsAt), ends_at: iso(this.endsAt), server_time: iso(this.now) };
    const rules = { entry: this.entry, per_buyer_limit: this.limit, seed: this.hasOpened ? "seed" : null };
    Object.assign(rules, { waiting_list: this.hasList, draw_state: this.drawState, draw_at: this.drawState && iso(this.drawAt) });
    if (this.drawState && this.drawState !== "drawn") rules.seed = null;
    times.slots = this.slots.map(({ start, end, units }) => ({ starts_at: iso(start), ends_at: iso(end), units }));
    rules.campaign = this.campaignRoom < Infinity ? 1 : null;
    rules.stock = this.slots.reduce((sum, { units }) => sum + units, 0);
    return { id: 1, state: this.state, paused: this.isPaused, remaining: this.remaining, variants, ...times, ...rules };
  }

  #closed() {
    return this.state !== "open" && { code: this.state === "scheduled" ? "not_started" : this.state };
  }

  #buy(buyer, key, { sku = "", quantity, price }, ticket) {
    const earlier = this.ordersOf(buyer).find((order) => order.key === key);
    if (earlier && (earlier.sku !== sku || earlier.quantity !== quantity)) return { code: "idempotency_key_reused" };
    if (earlier) return { body: { order_id: earlier.id } };
    if (this.#closed()) return this.#closed();
    if (this.entry !== "open" && !ticket) return { code: "ticket_required" };
    if (this.named.has(buyer) && this.named.get(buyer) !== sku) return { code: "ticket_required" };
    if (price !== this.prices[sku]) return { code: "price_changed" };
    const units = this.heldBy(buyer) + quantity;
    const limit = units > this.limit ? "sale" : units > this.campaignRoom && "campaign";
    if (limit) return this.refusingLimits.add(limit), { code: "limit_reached", limit };
    if (this.left.get(sku) < quantity) return { code: this.left.get(sku) ? "not_enough_stock" : "sold_out" };
    const [id, entry] = [this.#place(buyer, key, { sku, quantity, source: "purchase" }), this.entries.get(buyer)];
    if (entry?.state === "waiting" && this.heldBy(buyer) >= this.limit) entry.state = "lost";
    return { body: { order_id: id } };
  }

  #place(buyer, key, { sku, quantity, source }) {
    this.left.set(sku, this.left.get(sku) - quantity);
    const id = String(900 + this.orders.length);
    const times = { storedAt: this.now + 700, pay_by: iso(this.now + 40_000), created_at: iso(this.now), updated_at: iso(this.now) };
    this.orders.unshift({ id, sale: 1, buyer, key, sku, quantity, source, amount: "1.00", status: "pending_payment", ...times });
    return id;
  }

  #room(buyer, method, isPeeking, body) {
    if (this.state === "ended") return this.#closed();
    if (method === "DELETE") return this.rooms.delete(buyer), this.named.delete(buyer), { body: null };
    if (method === "PUT" && !this.rooms.has(buyer)) this.rooms.set(buyer, this.now + 25_000);
    if (!this.rooms.has(buyer)) return { code: "not_found" };
    if (body?.sku) this.named.set(buyer, body.sku);
    const waitS = Math.max(0, Math.ceil((this.rooms.get(buyer) - this.now) / 1000));
    const place = { position: this.state === "scheduled" ? null : 7, ahead: waitS, estimated_wait_seconds: 5 * waitS };
    Object.assign(place, { sku: this.named.get(buyer) ?? null, missed_turn: this.now > this.rooms.get(buyer) + 30_000 });
    if (!this.campaignRoom) this.refusingLimits.add("campaign");
    if (this.heldBy(buyer) >= this.limit || !this.campaignRoom) return { body: { ...place, ahead: 0, state: "limit_reached", poll_after_seconds: 20 } };
    if (this.state !== "open" || waitS || isPeeking) {
      return { body: { ...place, state: this.remaining ? "waiting" : "sold_out", poll_after_seconds: waitS ? 8 : 1 } };
    }
    const turn = { purchase_url: "/api/v1/sales/1/purchases?ticket", turn_seconds_left: 10 };
    return { body: { ...place, ...turn, state: "admitted", poll_after_seconds: 1 } };
  }

  #ticket(buyer, name, body) {
    if (this.#closed()) return this.#closed();
    if (name === "challenges") return this.challenges.set(buyer, this.now), { body: { challenge_id: "c", [body?.kind ?? "image"]: "data:" } };
    const isRight = body?.answer === "right" && this.now - this.challenges.get(buyer) < 120_000;
    if (this.entry === "captcha" && !isRight) return { code: "captcha_failed" };
    return { body: { purchase_url: "/api/v1/sales/1/purchases?ticket" } };
  }
}
