// Walks the sale page's state through random events, on two devices, and judges it against world.mjs.
// It takes the folder of the scripts and the number of walks, and prints the words that were shown.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { World } from "./world.mjs";

const [folder, walks] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(`${folder}/${name}.js`));
const [{ initialState, transition }, { dueCalls }, { viewOf }] = await Promise.all(["state", "calls", "view"].map(load));

const TICK_MS = 250;
const SALE_LAG_MS = 6000; // While it is in touch, the page may take this long to learn of a change.
const ORDERS_LAG_MS = 34_000;
const shown = new Set();
let judged; // A failure is reported with what was being judged.

function seeded(seed) {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

class Device {
  isOnline = true;
  losesAnswers = false;
  inTouchSince = 0;
  wokeAt = 0;
  click = null; // The last press of the enabled button is kept until it is used up or withdrawn.
  #flying = [];
  #lastId = 0;

  constructor(world, random) {
    Object.assign(this, { world, random });
    this.open("ann");
  }

  open(buyer) {
    [this.state, this.#flying, this.click] = [initialState({ saleId: 1, hasCheckouts: true }), [], null];
    this.inTouchSince = this.lastHeardAt = this.world.now;
    this.dispatch({ type: "identified", buyer: { id: buyer } });
  }

  dispatch(event) {
    const apply = (each) => (this.state = transition(this.state, { ...each, now: this.world.now }));
    apply(event);
    for (const [channel, request] of dueCalls(this.state)) {
      if (request.key) this.#judgePurchase(request);
      const mayTakeATurn = request.path.endsWith("/queue") && request.method !== "DELETE";
      assert(!mayTakeATurn || this.click, "It would use up a turn without a click.");
      const call = { channel, request, id: ++this.#lastId, buyer: this.state.buyer?.id, click: this.click };
      apply({ type: "sent", ...call });
      this.#flying.push(call);
    }
  }

  /** Requests arrive, and answers return, after a random number of ticks. */
  tick() {
    if (!this.isOnline || this.losesAnswers) this.inTouchSince = this.world.now;
    for (const call of this.#flying.filter(() => this.random() < 0.8)) {
      if (!call.answer) call.answer = this.#serve(call);
      else {
        this.#flying = this.#flying.filter((each) => each !== call);
        this.dispatch({ type: "answered", ...call, answer: { ...call.answer, jitter: this.random() } });
      }
    }
    this.dispatch({ type: "tick" });
  }

  #serve({ buyer, request, click }) {
    const before = this.world.orders.length;
    const answer = this.isOnline && this.world.answer(buyer, request);
    if (this.world.orders.length > before) {
      assert(!click.hasBought, "One click bought twice.");
      const unseen = this.world.ordersOf(buyer).length - 1 - click.ordersSeen();
      assert(unseen <= 0, "It bought beside an order that the buyer had not seen.");
      click.hasBought = true;
    }
    return answer && !this.losesAnswers ? answer : { code: "unavailable", mayRetry: true, retryAfterMs: 0 };
  }

  #judgePurchase({ body }) {
    const { choice, buyer, sale } = this.state;
    assert(this.click?.buyer === buyer.id, "A purchase without a click.");
    assert(this.world.now - Math.max(this.click.at, this.lastHeardAt) < 100_000, "A purchase on an old click.");
    assert.equal(body.quantity, choice.quantity, "It bought another quantity than it showed.");
    assert.equal(body.sku, sale.variants.length > 1 ? choice.sku : undefined, "It bought another variant than it showed.");
  }

  press() {
    if (!viewOf(this.state).button.isEnabled || !this.state.buyer) return;
    if (this.world.entry === "raffle") return this.dispatch({ type: "entered" });
    const known = this.state.orders?.length;
    this.click = { buyer: this.state.buyer.id, at: this.world.now, ordersSeen: () => known ?? Infinity };
    this.dispatch({ type: "bought" });
  }
}

/** Checks what each sentence asserts. `ever(fact, ms)` is whether the fact was true at some time in the last ms. */
function assertions(device, ever) {
  const { world, state } = device;
  const buyer = state.buyer?.id;
  const saleWas = (name) => ever((then) => then.states.includes(name), SALE_LAG_MS);
  const hasPlace = () => ever((then) => then.inRoom.includes(buyer), ORDERS_LAG_MS);
  const isWaiting = (name) => hasPlace() && saleWas(name) && Boolean(device.click);
  const leftWas = (fits) => ever((then) => fits(then.left.get(state.choice.sku ?? "")), SALE_LAG_MS);
  const atLimit = (more) => ever((then) => then.held[buyer] + more > then.limit, ORDERS_LAG_MS);
  const entryWas = (name) => ever((then) => then.entries[buyer] === name, ORDERS_LAG_MS);
  const drawWas = (...names) => ever((then) => names.includes(then.drawState), SALE_LAG_MS);
  const isTrying = () => Boolean(device.click);
  return {
    refused_sold_out: () => saleWas("sold_out"),
    refused_paused: () => saleWas("paused"),
    refused_ended: () => saleWas("ended"),
    refused_not_started: () => saleWas("scheduled"),
    refused_not_enough_stock: () => leftWas((units) => units < state.choice.quantity),
    variant_gone: () => leftWas((units) => units === 0),
    refused_limit_reached: () => atLimit(state.choice.quantity),
    at_limit_of_units: () => atLimit(1),
    refused_idempotency_key_reused: () => world.ordersOf(buyer).length > 0,
    refused_earlier_order: () => world.ordersOf(buyer).length > 0,
    refused_no_place: isTrying,
    refused_no_choice: () => !state.choice.sku,
    refused_unauthenticated: () => !buyer,
    refused_unanswered: isTrying,
    refused_interrupted: isTrying,
    bad_quantity: () => atLimit(state.choice.quantity) || state.choice.quantity < 1,
    won: () => ever((then) => then.awaitsPayment.includes(buyer), SALE_LAG_MS),
    reserved: () => world.ordersOf(buyer).length > 0,
    your_turn: () => hasPlace() && saleWas("open"),
    has_place: hasPlace,
    waiting_for_draw: () => isWaiting("scheduled") && ever((then) => !then.hasOpened, SALE_LAG_MS),
    waiting_for_restart: () => isWaiting("scheduled") && world.hasOpened,
    waiting_paused: () => isWaiting("paused"),
    waiting_sold_out: () => isWaiting("sold_out"),
    waiting: () => isWaiting("open"),
    waiting_next: () => isWaiting("open"),
    waiting_variant_gone: () => isWaiting("open") && leftWas((units) => units === 0),
    your_turn_but_gone: () => hasPlace() && leftWas((units) => units === 0),
    your_turn_but_short: () => hasPlace() && state.choice.quantity !== 1,
    sold_out_with_list: () => saleWas("sold_out") && world.hasList,
    entry_entered: () => entryWas("entered") && drawWas("open"),
    entry_being_drawn: () => entryWas("entered") && drawWas("closed", "drawn"),
    entry_awaits_beacon: () => entryWas("entered") && drawWas("awaiting_beacon"),
    entry_behind_the_draw: () => entryWas("waiting"),
    entry_waiting: () => entryWas("waiting"),
    entry_won: () => entryWas("won"),
    entry_lapsed: () => entryWas("lapsed"),
    entry_lost: () => entryWas("lost") || saleWas("ended"),
    entry_invalid_transition: () => true, // This and the next two tell only of the buyer's last click.
    unanswered_enter: () => true,
    unanswered_withdraw: () => true,
    waiting_minutes: () => isWaiting("open"),
    finding_place: () => isWaiting("open"),
    captcha_wrong: () => device.typed !== "right",
    captcha_expired: isTrying,
    joining: isTrying,
    buying: isTrying,
    retrying: isTrying,
    unanswered_leave: () => true, // This sentence says only that nothing is known.
  };
}

function judge(device, past) {
  const { world, state } = device;
  const view = viewOf(state);
  for (const { order } of view.orders) assert.equal(order.buyer, state.buyer?.id, "It shows another buyer's order.");
  const awayMs = world.now - device.lastHeardAt;
  const hasTriedSinceWaking = state.isVisible && world.now - device.wokeAt > 3000;
  if (!device.isOnline && awayMs > 10_000 && hasTriedSinceWaking) assert(view.trouble, "It hides that it is offline.");
  const inTouchMs = state.isVisible ? world.now - device.inTouchSince : 0;
  if (inTouchMs < SALE_LAG_MS + 8000) return; // A retry may wait that long.
  const ever = (fact, ms) => past.slice(-ms / TICK_MS).some(fact);
  for (const { word } of [view.message, view.limitNote, view.entry].filter(Boolean)) {
    assert(assertions(device, ever)[word]?.(), `It says ${word}, which is false.`);
    shown.add(word);
  }
  assert(!view.trouble, "It says that it is out of touch.");
  assert(ever((then) => then.states.includes(view.phase), SALE_LAG_MS), `The sale is not ${view.phase}.`);
  const isClosed = /^refused_(sold_out|paused|ended|not_started)/.test(view.message?.word);
  if (isClosed && state.buyer && world.entry !== "queue") assert(!view.button.isEnabled, "A refusal beside a live button.");
  for (const { order, wait, mayPay } of view.orders) {
    const real = world.orders.find(({ id }) => id === order.id);
    if (wait) assert(real.linkLapsesAt > world.now - SALE_LAG_MS, "It waits for a link that has lapsed.");
    if (wait) shown.add(wait.sentence.word);
    const isOld = world.now - Date.parse(real.updated_at) > SALE_LAG_MS;
    if (real.payment_processing && isOld) assert(!mayPay, "It asks for a second payment.");
  }
  if (inTouchMs < ORDERS_LAG_MS) return;
  for (const order of world.ordersOf(state.buyer?.id)) {
    const card = view.orders.find((each) => each.order.id === order.id);
    if (world.now - Date.parse(order.updated_at) > ORDERS_LAG_MS) assert.equal(card?.order.status, order.status, "An old card.");
  }
}

function eventsFor(world, devices, pick) {
  const device = pick(devices);
  const { orders } = viewOf(device.state);
  const command = (name, more) => device.dispatch({ type: "commanded", command: { name, stage: "send", ...more } });
  const [sku, unpaid] = [pick([...world.left.keys()]), world.orders.find(({ status }) => status === "pending_payment")];
  const press = () => device.press();
  function anew(event) {
    device.dispatch(event);
    device.inTouchSince = device.wokeAt = world.now;
  }
  const reconnect = () => Object.assign(device, { isOnline: true, losesAnswers: false });
  return [
    () => (press(), (device.isOnline = false)),
    () => devices.forEach((each) => each.press()),
    ...[press, press, press, press, reconnect, reconnect],
    () => device.dispatch({ type: "chose", choice: { sku: sku || undefined, quantity: pick([0, 1, 1, 1, 1, 2, 3]) } }),
    () => device.dispatch({ type: "chose", choice: { sku: sku || undefined, quantity: 1 } }),
    () => device.dispatch({ type: "wantedMore" }),
    () => viewOf(device.state).captcha && device.dispatch({ type: "solved", answer: (device.typed = pick(["right", "right", "no"])) }),
    () => orders[0]?.mayCancel && command("cancel", { orderId: orders[0].order.id }),
    () => viewOf(device.state).mayLeave && (command("leave"), device.state.attempt || (device.click = null)),
    () => anew({ type: "identified", buyer: { id: pick(["ann", "ann", "ann", "bob"]) } }),
    () => viewOf(device.state).waitButton && device.dispatch({ type: "entered" }),
    () => viewOf(device.state).mayWithdraw && pick([true, false, false]) && command("withdraw"),
    () => device.open("ann"),
    () => (device[pick(["isOnline", "losesAnswers"])] ^= true),
    () => anew({ type: pick(["woke", "woke", "slept"]) }),
    () => world.left.set(sku, pick([0, 0, 1, 3, 3])),
    () => (world.isPaused = pick([true, false, false])),
    () => (world.startsAt = world.now + pick([-1, -1, 20_000])),
    () => (world.endsAt = world.now + pick([0, 1e6, 1e6, 1e6])),
    () => (world.limit += pick([0, 0, 0, 1])),
    () => unpaid && pick([() => world.end(unpaid, "paid"), () => world.debit(unpaid), () => (unpaid.linkLapsesAt = world.now + 30_000)])(),
  ];
}

function walk(seed) {
  const random = seeded(seed * 7919);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const entry = ["open", "ticket", "captcha", "queue", "queue", "raffle"][seed % 6];
  const world = new World({ entry, hasList: pick([true, false]), limit: pick([1, 3]), skus: pick([[""], ["S", "L"]]) });
  const devices = [new Device(world, random), new Device(world, random)];
  const past = [];
  for (let step = 0; step < 120; step++) {
    pick(eventsFor(world, devices, pick))();
    for (let ticks = pick([1, 1, 1, 1, 2, 2, 4, 8, 20, 60, step % 4 ? 1 : 500]); ticks > 0; ticks--) {
      world.advance(TICK_MS);
      const held = { ann: world.heldBy("ann"), bob: world.heldBy("bob") };
      const awaitsPayment = world.orders.filter(({ status }) => status === "pending_payment").map(({ buyer }) => buyer);
      const { limit, hasOpened, drawState } = world;
      const entries = Object.fromEntries([...world.entries].map(([buyer, { state }]) => [buyer, state]));
      // What a page reads just before the start is all that it knows just after it.
      const states = [world.state, world.state === "scheduled" && world.stateOnceStarted];
      past.push({ states, entries, drawState, limit, hasOpened, held, awaitsPayment, left: new Map(world.left), inRoom: [...world.rooms.keys()] });
      for (const each of devices) {
        each.tick();
        if (each.isOnline && !each.losesAnswers) each.lastHeardAt = world.now;
        judged = { seed, world, state: each.state };
        judge(each, past);
      }
    }
  }
}

try {
  for (let seed = 1; seed <= Number(walks); seed++) walk(seed);
  console.log(JSON.stringify([...shown]));
} catch (error) {
  console.error(error.stack, JSON.stringify(judged));
  process.exitCode = 1;
}
