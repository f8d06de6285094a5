// Derives facts from the sale page's state. The transitions and the view both ask here, so they cannot disagree.

const CLOSED = { sold_out: "sold_out", paused: "paused", ended: "ended", not_started: "scheduled" };
const SALE_REFUSALS = [...Object.keys(CLOSED), "not_enough_stock"];
const STALE_AFTER_MS = 8000;
const RENEW_BEFORE_MS = 15_000;
const SIGN_IN_IS_UP_FOR_MS = 1000;

/** Returns the sale's state at this moment. A sale, and each slot, opens and ends on the second, even between two polls. */
export function phaseOf(state) {
  const { sale, now } = state;
  if (!sale) return null;
  if (now >= Date.parse(sale.ends_at)) return "ended";
  const slot = slotOf(state);
  const isBeforeTheSlot = slot && Math.max(now, Date.parse(sale.server_time)) < Date.parse(slot.starts_at);
  if (isBeforeTheSlot) return "scheduled";
  const code = standingRefusal(state)?.code;
  if (CLOSED[code] && !(code === "sold_out" && sale.variants.length > 1)) return CLOSED[code];
  if (sale.state !== "scheduled" || now < Date.parse(sale.starts_at)) return sale.state;
  return sale.paused ? "paused" : sale.remaining ? "open" : "sold_out";
}

const slotAt = (sale, time) => sale?.slots?.find(({ ends_at }) => time < Date.parse(ends_at));

/** Returns the slot that is running, or else the next. A sale without slots has none. */
export function slotOf({ sale, now }) {
  return slotAt(sale, Math.max(now, Date.parse(sale?.server_time)));
}

/** Tells whether a slot has ended since the sale was read, so that its `remaining` is of the wrong one. */
export function isOfAnEarlierSlot(state) {
  return slotOf(state) !== slotAt(state.sale, Date.parse(state.sale?.server_time));
}

/** Returns the slot after this one, if units are withheld for later slots. The rule is that of inventory/slots.py. */
export function slotWithMore(state) {
  const { slots = [], stock } = state.sale;
  const next = slots.indexOf(slotOf(state)) + 1;
  const askedFrom = (index) => slots.slice(index).reduce((sum, { units }) => sum + (units ?? 0), 0);
  const afterSlot = (held, { units }, index) => (units === null ? Math.min(held, askedFrom(index + 1)) : held - units);
  return next && slots.slice(0, next).reduce(afterSlot, stock) > 0 ? slots[next] : undefined;
}

/** Returns the last refusal, for as long as nothing that it rested on has been read again or changed. */
export function standingRefusal(state) {
  const { refusal, sale } = state;
  if (["unauthenticated", "bad_token"].includes(refusal?.code)) return refusal; // Signing in removes it.
  if (!refusal || refusal.grounds !== groundsOf(state)) return null;
  if (refusal.code === "no_choice" && chosenVariant(state)) return null; // An entry or a place may bring a choice.
  if (SALE_REFUSALS.includes(refusal.code) && slotAt(sale, refusal.at) !== slotOf(state)) return null;
  return SALE_REFUSALS.includes(refusal.code) && Date.parse(sale.server_time) > refusal.at ? null : refusal;
}

export function groundsOf(state) {
  const { per_buyer_limit, max_holds_per_buyer, presale, entry } = state.sale ?? {};
  // Any change to an order may free units, also one that shows in no other field, such as a refund's restock.
  const changes = (state.orders ?? []).map((order) => order.updated_at);
  return [per_buyer_limit, max_holds_per_buyer, presale, entry, ...changes].join();
}

/** Returns a mark that changes with each new order of this buyer, and with nothing else. */
export function markOf({ orders }) {
  return `${orders?.length ?? 0}.${orders?.[0]?.id ?? 0}`;
}

/** Counts the units that the buyer's orders hold. Only the server knows whether a refunded order still does. */
export function unitsHeld({ orders }) {
  const live = (orders ?? []).filter((order) => ["pending_payment", "paid"].includes(order.status));
  return live.reduce((units, order) => units + order.quantity - (order.refunded_quantity ?? 0), 0);
}

export function isPayable(order, now) {
  return order.status === "pending_payment" && !order.payment_processing && now < Date.parse(order.pay_by);
}

/** An order may be paid without an address: it may be free, or the shop may have taken the money. */
export function lacksAddress(order) {
  return Boolean(order.needs_address) && !order.address && ["pending_payment", "paid"].includes(order.status);
}

export function shownStatusOf(order, now) {
  return order.status === "pending_payment" && !order.payment_processing && !isPayable(order, now) ? "overdue" : order.status;
}

/** Names the limit that stops this buyer, "units" or "orders", or returns null. */
export function limitReached(state) {
  const { sale, orders } = state;
  if (unitsHeld(state) >= sale.per_buyer_limit) return "units";
  const placed = (orders ?? []).filter((order) => order.status !== "failed").length;
  return placed >= (sale.max_holds_per_buyer ?? Infinity) ? "orders" : null;
}

/** A buyer whose orders hold units must ask for more first, so that a second tap buys nothing. */
export function mustAskForMore(state) {
  return unitsHeld(state) > 0 && state.wantsMoreAt !== markOf(state);
}

export function variantOf(sale, sku) {
  return sale.variants.length === 1 ? sale.variants[0] : sale.variants.find((variant) => variant.sku === sku);
}

export function chosenVariant({ sale, choice }) {
  return variantOf(sale, choice.sku);
}

/** Returns what a press of the button would order now. */
export function termsOf(state) {
  const variant = chosenVariant(state);
  return { sku: variant?.sku || undefined, quantity: state.choice.quantity, price: variant?.price, currency: state.sale.currency };
}

/** Tells whether fewer units of the chosen variant are left than the buyer wants. */
export function isShort(state) {
  return chosenVariant(state)?.remaining < state.choice.quantity;
}

export function mostUnits(state) {
  return Math.max(1, state.sale.per_buyer_limit - unitsHeld(state));
}

export function hasValidQuantity(state) {
  const { quantity } = state.choice;
  return Number.isInteger(quantity) && quantity >= 1 && quantity <= mostUnits(state);
}

/** Tells whether a purchase has been sent and has not yet ended. */
export function isBuying({ attempt }) {
  return Boolean(attempt?.isUnsure || attempt?.orderId);
}

export function mayBuy(state) {
  const phase = phaseOf(state);
  if (!phase || phase === "ended" || state.isGone || state.attempt || state.command?.stage === "send") return false;
  if (state.sale.entry === "raffle" || limitReached(state) || mustAskForMore(state) || !hasValidQuantity(state)) return false;
  if (state.sale.entry !== "queue") return phase === "open" && !isShort(state);
  return !(isShort(state) && phase === "open" && state.place?.state === "admitted");
}

/** Tells whether one who joins the waiting room now is still placed by its draw. */
export function isRoomsDrawOpen(state) {
  return state.sale?.entry === "queue" && !state.sale.seed && phaseOf(state) === "scheduled";
}

/** Describes the sale's phase and start. A place in the waiting room is out of date once they change. */
export function timetableOf(state) {
  return `${phaseOf(state)} ${state.sale?.starts_at}`;
}

/** Returns the seconds that are left of the buyer's turn in the waiting room, or 0. */
export function secondsOfTurn(state) {
  const { place, now } = state;
  if (!place?.turn_seconds_left || phaseOf(state) !== "open") return 0;
  return Math.max(0, Math.ceil(place.turn_seconds_left - (now - place.at) / 1000));
}

/**
 * Tells whether to go to the shop's sign-in now. That can never become a loop: a token is tried once shortly before
 * its end and once at its end, and one that a renewal brought is tried only if it came with time to spare.
 */
export function mustRenew(state) {
  const { buyer, renewal, now, attempt, command, checkout } = state;
  if (!mayRenew(state) || isLeavingToRenew(state) || !(state.isVisible || attempt)) return false;
  const isBusy = isBuying(state) || secondsOfTurn(state) || attempt?.step === "solve" || ["send", "wait"].includes(command?.stage) || checkout;
  return buyer.endsAt - now <= (renewal.triesLeft === 2 && !isBusy ? RENEW_BEFORE_MS : 0);
}

/** A sign-in that cannot be reached would put an error in the page's place. So the page asks just before it goes there. */
export function isSignInUp({ calls: { signIn }, now }) {
  return Boolean(signIn && !signIn.hasFailed && now - signIn.heardAt < SIGN_IN_IS_UP_FOR_MS);
}

export function mayRenew({ buyer, renewal }) {
  return Boolean(buyer && renewal?.triesLeft && renewal.token === buyer.token);
}

/** Judges a token when this tab first sees it by the server's clock. Seckill's own sessions cannot be renewed. */
export function renewalOf({ buyer, sale, renewal, now, signInUrl }) {
  if (!signInUrl || !buyer || !sale || renewal?.token === buyer.token) return renewal;
  const leastMs = renewal?.leftAt ? 2 * RENEW_BEFORE_MS : 0;
  return { token: buyer.token, triesLeft: buyer.endsAt - now > leastMs && !buyer.id.startsWith("seckill:") ? 2 : 0 };
}

/** While the browser is on its way to the shop's sign-in, a request with the old token would sign the buyer out. */
export function isLeavingToRenew({ renewal, now }) {
  return Boolean(renewal?.isLeaving) && now - renewal.leftAt < RENEW_BEFORE_MS;
}

export function isOutOfTouch({ calls, now, place, attempt }) {
  const isSilent = now - calls.sale?.heardAt > STALE_AFTER_MS;
  return Boolean(isSilent || calls.sale?.hasFailed || (place && !attempt && calls.place?.hasFailed));
}
