// Walks the sale page's state through random events, on two devices, and judges it against world.mjs.
// The scenes of scenes.mjs come first. It takes the folder of the scripts and the number of walks, and prints
// the words that were shown.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { SCENES } from "./scenes.mjs";
import { World } from "./world.mjs";

const [folder, walks] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(`${folder}/${name}.js`));
const modules = await Promise.all(["state", "calls", "view", "holdings"].map(load));
const { initialState, transition, dueCalls, viewOf, badgeOf, cardsOf } = Object.assign({}, ...modules);

const TICK_MS = 250;
const SALE_LAG_MS = 6000; // While it is in touch, the page may take this long to learn of a change.
const ORDERS_LAG_MS = 34_000;
const shown = new Set();
let judged; // A failure is reported with what was being judged.

const variantShown = ({ sale, choice }) => sale?.variants.find(({ sku }) => sku === (choice.sku ?? ""));
const isInFlight = ({ attempt }) => Boolean(attempt?.isUnsure || attempt?.orderId);

function seeded(seed) {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

class Device {
  isOnline = true;
  losesAnswers = false;
  inTouchSince = 0;
  wokeAt = 0;
  click = null; // The last press of the enabled button is kept until it is used up or withdrawn.
  otherTab = null; // A device may be one of two tabs in the same browser.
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
      assert(!(mayTakeATurn && request.method === "PUT" && this.click.hasPlace), "It takes the place back from a later click.");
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
        if (call.channel === "attempt" && call.answer.body?.poll_after_seconds) call.click.hasPlace = true;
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
    assert.deepEqual([body.sku, body.quantity], [this.click.sku, this.click.quantity], "It bought what the pressed button did not show.");
    assert.equal(body.price, this.click.price, "It named a price that the pressed button did not show.");
    if (isInFlight(this.state)) return; // A purchase that may have won is repeated as it was.
    assert.equal(variantShown(this.state).price, this.click.price, "It bought at a price that the pressed button did not show.");
    assert(!this.click.isOverruled, "It bought what the buyer had changed away from.");
  }

  press() {
    if (!viewOf(this.state).button.isEnabled || !this.state.buyer) return;
    if (this.world.entry === "raffle") return this.dispatch({ type: "entered" });
    const known = this.state.orders?.length;
    const terms = { ...this.state.choice, price: variantShown(this.state)?.price };
    this.click = { buyer: this.state.buyer.id, at: this.world.now, ordersSeen: () => known ?? Infinity, ...terms };
    this.dispatch({ type: "bought" });
    this.otherTab?.hear(this.state.choice);
  }

  choose(choice) {
    this.dispatch({ type: "chose", choice });
    this.otherTab?.hear(this.state.choice);
  }

  hear(choice) {
    const { click } = this;
    if (click) click.isOverruled ||= (choice.sku ?? click.sku) !== click.sku || choice.quantity !== click.quantity;
    this.dispatch({ type: "choseInAnotherTab", choice });
  }

  /** Repeats a raffle's draw, with the result that draw.js would give. */
  checkDraw() {
    const own = this.world.entries.get(this.state.buyer?.id);
    if (this.state.sale?.draw_state !== "drawn" || !own || own.id !== this.state.entry?.id) return;
    this.checked = own;
    this.dispatch({ type: "checkedDraw", check: { count: 9, place: 3, sku: own.sku, won: Boolean(own.order_id), entryId: own.id } });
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
  const isUnderWay = () => saleWas("open") || saleWas("sold_out");
  const isPostponed = () => drawWas("open") && world.now >= world.drawAt && ever((then) => then.isPaused, SALE_LAG_MS);
  const hasOrdered = () => ever((then) => then.held[buyer] > 0, ORDERS_LAG_MS);
  const hasLost = () => entryWas("lost") || saleWas("ended");
  const isDrawnAndWaits = () => entryWas("waiting") && drawWas("drawn");
  return {
    refused_sold_out: () => ever((then) => then.states.includes("sold_out") && !then.hasMoreToCome, SALE_LAG_MS) && !world.hasList,
    slot_sold_out: () => saleWas("sold_out") && world.hasMoreToCome,
    between_slots: () => ever((then) => then.isBetweenSlots, SALE_LAG_MS),
    sold_out_between_slots: () => ever((then) => then.isBetweenSlots && !then.hasMoreToCome && !then.remaining, SALE_LAG_MS),
    refused_by_campaign: () => world.refusingLimits.has("campaign"),
    refused_paused: () => saleWas("paused"),
    refused_ended: () => saleWas("ended"),
    refused_not_started: () => saleWas("scheduled") && !world.isBetweenSlots,
    refused_not_enough_stock: () => leftWas((units) => units < state.choice.quantity),
    variant_gone: () => leftWas((units) => units === 0),
    refused_limit_reached: () => atLimit(state.choice.quantity),
    at_limit_of_units: () => atLimit(1),
    refused_idempotency_key_reused: () => world.ordersOf(buyer).length > 0,
    refused_earlier_order: () => world.ordersOf(buyer).length > 0,
    refused_no_place: isTrying,
    refused_changed_elsewhere: () => isTrying() && world.entry === "queue",
    refused_price_changed: isTrying,
    refused_no_choice: () => !state.choice.sku,
    refused_unauthenticated: () => !buyer,
    refused_unanswered: isTrying,
    refused_interrupted: isTrying,
    bad_quantity: () => atLimit(state.choice.quantity) || state.choice.quantity < 1,
    won: () =>
      ever((then) => then.awaitsPayment.includes(buyer), SALE_LAG_MS) && state.orders.some(({ sku }) => !sku || (state.choice.sku ?? sku) === sku),
    won_another: () => ever((then) => then.awaitsPayment.includes(buyer), SALE_LAG_MS),
    reserved: () => world.ordersOf(buyer).length > 0,
    your_turn: () => hasPlace() && saleWas("open"),
    has_place: hasPlace,
    waiting_for_draw: () => isWaiting("scheduled") && ever((then) => !then.hasOpened, SALE_LAG_MS),
    waiting_for_restart: () => isWaiting("scheduled") && world.hasOpened,
    waiting_paused: () => isWaiting("paused"),
    waiting_sold_out: () => isWaiting("sold_out") && !world.hasList,
    waiting: () => isWaiting("open"),
    waiting_next: () => isWaiting("open"),
    waiting_variant_gone: () => isWaiting("open") && !world.hasList && leftWas((units) => units === 0),
    your_turn_but_gone: () => hasPlace() && leftWas((units) => units === 0),
    your_turn_but_short: () => hasPlace() && state.choice.quantity !== 1,
    sold_out_with_list: () => saleWas("sold_out") && world.hasList,
    join_list_with_place: () => hasPlace() && world.hasList && (saleWas("sold_out") || leftWas((units) => units === 0)),
    raffle_open: () => drawWas("open") && world.now < world.drawAt,
    raffle_postponed: isPostponed,
    raffle_called_off: () => saleWas("ended") && drawWas("open", "closed", "awaiting_beacon"),
    raffle_drawn: () => drawWas("drawn"),
    entry_postponed: () => entryWas("entered") && isPostponed(),
    entry_entered: () => entryWas("entered") && drawWas("open") && world.now < world.drawAt,
    entry_being_drawn: () => entryWas("entered") && world.now >= world.drawAt && ever((then) => !then.isPaused || then.drawState !== "open", SALE_LAG_MS),
    entry_awaits_beacon: () => entryWas("entered") && drawWas("awaiting_beacon"),
    entry_behind_the_draw: () => entryWas("waiting"),
    entry_waiting: () => entryWas("waiting") && world.entry !== "raffle",
    entry_waiting_after_draw: isDrawnAndWaits,
    entry_being_served: () => isDrawnAndWaits() && saleWas("open"),
    entry_served_later: () => isDrawnAndWaits() && (saleWas("paused") || saleWas("scheduled")),
    entry_need_not_stay: () => entryWas("waiting") || entryWas("entered"),
    entry_may_move_back: () => entryWas("waiting") && world.entry === "queue",
    entry_may_change: () => isDrawnAndWaits() && isUnderWay() && world.left.size > 1,
    entry_at_limit: () => entryWas("lost") && atLimit(1),
    entry_won: () => entryWas("won"),
    entry_lapsed: () => entryWas("lapsed"),
    entry_lost: () => hasLost() && world.entry !== "raffle",
    entry_lost_the_draw: () => hasLost() && drawWas("drawn"),
    leave_before_draw: () => ever((then) => !then.hasOpened, SALE_LAG_MS),
    leave_after_draw: () => world.hasOpened,
    raffle_matches: () => drawWas("drawn"),
    drawn_as: () => world.left.size === 1,
    drawn_in_variant: () => world.left.size > 1,
    drawn_and_won: () => Boolean(device.checked.order_id),
    drawn_and_waiting: () => entryWas("waiting") || entryWas("entered"),
    drawn_and_lost: () => !device.checked.order_id || hasLost(),
    entry_invalid_transition: () => true, // This and the next two tell only of the buyer's last click.
    unanswered_enter: () => true,
    unanswered_withdraw: () => true,
    waiting_minutes: () => isWaiting("open"),
    finding_place: () => isWaiting("open"),
    image_wrong: () => device.typed !== "right",
    image_expired: isTrying,
    audio_wrong: () => device.typed !== "right",
    audio_expired: isTrying,
    joining: isTrying,
    buying: isTrying,
    retrying: isTrying,
    unanswered_leave: () => true, // This sentence says only that nothing is known.
    // The rest are labels of the main button.
    buy: () => isUnderWay() && world.entry !== "raffle",
    join: () => world.entry === "queue",
    keep_waiting: hasPlace,
    sign_in_to_buy: () => !buyer,
    enter_raffle: () => drawWas("open") && world.now < world.drawAt,
    change_entry: () => entryWas("entered") || entryWas("waiting"),
    join_list: () => world.now >= world.drawAt,
    is_in_room: () => hasPlace() && isTrying(),
    answer_first: isTrying,
    has_ordered: hasOrdered,
    has_entered: () => entryWas("entered") || entryWas("lost") || drawWas("drawn"),
    is_on_list: () => entryWas("waiting"),
    state_drawn: () => drawWas("drawn"),
    state_ended: () => saleWas("ended"),
    state_paused: () => saleWas("paused"),
    state_scheduled: () => saleWas("scheduled"),
    state_sold_out: () => saleWas("sold_out") || leftWas((units) => units === 0),
  };
}

/** The parts of a page must agree with each other at every moment, however old its news is. */
function judgeAgreement(state, view) {
  const { sale, choice, entry, command } = state;
  const said = [view.message, view.entry, ...view.entryNotes].map((sentence) => sentence?.word).join("\n");
  const says = (pattern) => pattern.test(said);
  const asksToStay = view.mustStay || view.missedTurn || view.orders.some(({ wait }) => /^waits_/.test(wait?.sentence.word));
  assert(!(asksToStay && says(/need_not_stay/)), "It says both to stay and to go.");
  assert(!(says(/^(won|reserved)/m) && says(/^entry_(lost|lapsed|waiting_after_draw)/m)), "It says both won and lost.");
  assert(!(says(/^entry_(lost|waiting_after_draw)/m) && view.entry.tone === "good"), "A loss looks like a win.");
  const left = variantShown(state)?.remaining;
  assert(!view.captcha || left >= choice.quantity, "A captcha for what is sold out.");
  assert(!view.waitButton || view.phase === "sold_out" || left === 0, "It offers the list beside a free unit.");
  const isTypedWrong = says(/^(bad_quantity|refused_not_enough_stock|your_turn_but_short)/) || choice.quantity !== 1;
  const namesAnAction = /^(buy|join|keep_waiting|sign_in_to_buy|enter_raffle|change_entry|join_list)$/.test(view.button.word);
  const isPassing = !sale || command?.stage === "send" || (isTypedWrong && !state.attempt && view.phase !== "ended");
  assert(view.button.isEnabled ? namesAnAction : !namesAnAction || isPassing, `A stale label on the button: ${view.button.word}.`);
  const wantsAnother = says(/may_change/) && choice.sku !== entry.sku && choice.quantity === 1 && !state.orders?.length;
  assert(!wantsAnother || isPassing || view.button.isEnabled, "A loser cannot change to another variant.");
  const [, drawn, result] = view.verdictOnDraw;
  assert(!drawn || (drawn.units && (result.tone === "good") === (result.word === "drawn_and_won")), "A place in the draw reads as a win.");
}

/** The front page and "Your orders" must tell of the same facts as the sale's own page does. */
function judgeOverview(state, view) {
  const { sale, entry, orders, now } = state;
  if (!sale || !orders || state.refusal || isInFlight(state)) return;
  const holdings = { orders, entries: entry ? [entry] : [], sales: new Map([[1, sale]]), now };
  const cards = cardsOf(holdings);
  const toPay = (list) => list.filter(({ mayPay }) => mayPay).map(({ order }) => order.id).sort();
  assert.deepEqual(toPay(cards.filter(({ isPending }) => isPending)), toPay(view.orders), "The overview hides an order to pay.");
  if (entry && !entry.order_id) assert.equal(cards.find((card) => card.entry)?.sentence.word, view.entry?.word, "The overview differs.");
  const hasWon = view.orders.some(({ mayPay, order }) => mayPay && order.source !== "purchase");
  if (hasWon) assert.equal(badgeOf(holdings, 1).word, "has_won", "The front page hides a win.");
}

/** Slots open and close by the clock, so the page has no excuse of old news. */
function judgeSlots(world, view, ever) {
  const { slot, now } = world;
  if (!slot || ever((then) => then.states.includes("ended") || then.endsAt !== world.endsAt, SALE_LAG_MS)) return;
  assert.equal(view.phase === "scheduled", now < slot.start, "It does not open and close with its slots.");
  const next = world.slots[world.slots.indexOf(slot) + 1];
  const isAwaited = view.phase === "sold_out" && world.hasMoreToCome;
  const until = now < slot.start ? slot.start : isAwaited ? next.start : Math.min(slot.end, world.endsAt);
  assert.equal(Date.parse(view.countdown.until), until, "It counts down to the wrong time.");
}

function judge(device, past) {
  const { world, state } = device;
  const view = viewOf(state);
  for (const { order } of view.orders) assert.equal(order.buyer, state.buyer?.id, "It shows another buyer's order.");
  judgeAgreement(state, view);
  if (world.now % 5000 === 0) judgeOverview(state, view);
  const awayMs = world.now - device.lastHeardAt;
  const hasTriedSinceWaking = state.isVisible && world.now - device.wokeAt > 3000;
  if (!device.isOnline && awayMs > 10_000 && hasTriedSinceWaking) assert(view.trouble, "It hides that it is offline.");
  const inTouchMs = state.isVisible ? world.now - device.inTouchSince : 0;
  if (inTouchMs < SALE_LAG_MS + 8000) return; // A retry may wait that long.
  function ever(fact, ms) {
    for (let index = past.length - 1; past[index]?.at > world.now - ms; index--) if (fact(past[index])) return true;
    return false;
  }
  const [truths, verdict] = [assertions(device, ever), state.check ? view.verdictOnDraw : []];
  const sentences = [view.message, view.limitNote, view.raffleNote, view.entry, ...view.entryNotes, ...verdict, view.button];
  for (const { word } of [...sentences, view.mayLeave && { word: view.leaveQuestion }].filter(Boolean)) {
    assert(truths[word]?.(), `It says ${word}, which is false.`);
    shown.add(word);
  }
  judgeSlots(world, view, ever);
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
    () => device.choose({ sku: sku || undefined, quantity: pick([0, 1, 1, 1, 1, 2, 3]) }),
    () => device.choose({ sku: sku || undefined, quantity: 1 }),
    () => (device.choose({ sku: sku || undefined, quantity: 1 }), press()),
    () => (device.dispatch({ type: "skippedCaptcha", kind: pick(["audio", "audio", "image"]) }), device.checkDraw()),
    () => (world.prices[sku] = pick(["1.00", "2.00"])),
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
    () => world.slots.length || (world.startsAt = world.now + pick([-1, -1, 20_000])),
    () => world.moveEnd(world.now + pick([0, 1e6, 1e6, 1e6])),
    () => (world.campaignRoom = world.slots.length ? pick([0, 1, Infinity, Infinity]) : Infinity),
    () => (world.limit += pick([0, 0, 0, 1])),
    () => unpaid && pick([() => world.end(unpaid, "paid"), () => world.debit(unpaid), () => (unpaid.linkLapsesAt = world.now + 30_000)])(),
  ];
}

function factsOf(world) {
  const held = { ann: world.heldBy("ann"), bob: world.heldBy("bob") };
  const awaitsPayment = world.orders.filter(({ status }) => status === "pending_payment").map(({ buyer }) => buyer);
  const { now: at, limit, hasOpened, drawState, isPaused, hasMoreToCome, isBetweenSlots, remaining, endsAt } = world;
  const entries = Object.fromEntries([...world.entries].map(([buyer, { state }]) => [buyer, state]));
  // What a page reads just before the start is all that it knows just after it.
  const states = [world.state, world.state === "scheduled" && world.stateOnceStarted];
  return { at, states, hasMoreToCome, isBetweenSlots, remaining, endsAt, entries, drawState, isPaused, limit, hasOpened, held, awaitsPayment, left: new Map(world.left), inRoom: [...world.rooms.keys()] };
}

/** Returns two devices of one buyer, and a function that lets ticks pass and judges both at each. */
function setUp(world, random, { seed, areTabs }) {
  const [devices, past] = [[new Device(world, random), new Device(world, random)], []];
  if (areTabs && world.entry === "queue") [devices[1].otherTab, devices[0].otherTab] = devices;
  function passTicks(ticks) {
    for (; ticks > 0; ticks--) {
      world.advance(TICK_MS);
      past.push(factsOf(world));
      for (const each of devices) {
        judged = { seed, world, state: each.state };
        each.tick();
        past.push(factsOf(world)); // What a request has changed may change again before the next tick.
        if (each.isOnline && !each.losesAnswers) each.lastHeardAt = world.now;
        judged.state = each.state;
        judge(each, past);
      }
    }
  }
  return [devices, passTicks];
}

function playScene({ terms, shows, play }, index) {
  const world = new World(terms);
  const [devices, passTicks] = setUp(world, seeded(1), { seed: `scene ${index}`, areTabs: true });
  const pass = (seconds) => passTicks((1000 * seconds) / TICK_MS);
  shown.clear();
  pass(15); // By then the sale is open, and every sentence is judged.
  play(world, devices, pass);
  assert.deepEqual(shows.filter((word) => !shown.has(word)), [], "A scene lacks its words.");
}

function walk(seed) {
  const random = seeded(seed * 7919);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const entry = ["open", "ticket", "captcha", "queue", "queue", "raffle"][seed % 6];
  const hasSlots = seed % 6 < 3 && seed % 12 < 6;
  const timing = hasSlots ? { gapMs: pick([0, 40_000]) } : { hasList: pick([true, false]) };
  const world = new World({ entry, ...timing, limit: pick([1, 3]), skus: pick([[""], ["S", "L"]]) });
  const [devices, passTicks] = setUp(world, random, { seed, areTabs: entry === "queue" && pick([true, false]) });
  for (let step = 0; step < 120; step++) {
    pick(eventsFor(world, devices, pick))();
    passTicks(pick([1, 1, 1, 1, 2, 2, 4, 8, 20, 60, step % 4 ? 1 : 500]));
  }
}

try {
  SCENES.forEach(playScene);
  for (let seed = 1; seed <= Number(walks); seed++) walk(seed);
  console.log(JSON.stringify([...shown]));
} catch (error) {
  console.error(error.stack, JSON.stringify(judged));
  process.exitCode = 1;
}
