// Defines the sale page's one state, and every way in which it changes. It touches no DOM, clock or network, so tests
// can walk it without a browser. An event has a `type` and `now`, which is the server's time.
import { afterAnswer, afterSolving, anotherChallenge, beginAttempt } from "./attempt.js";
import { mayEnter, mayStillWin } from "./entries.js";
import {
  chosenVariant,
  groundsOf,
  hasValidQuantity,
  isBuying,
  isLeavingToRenew,
  isPayable,
  isShort,
  markOf,
  mayBuy,
  mayRenew,
  phaseOf,
  renewalOf,
  standingRefusal,
  termsOf,
  timetableOf,
} from "./facts.js";

// A click stands while the server answers. After this much silence or sleep, the buyer is asked again.
const CLICK_LASTS_MS = 90_000;
const RELOAD_TAKES_MS = 15_000;
const ASLEEP_AFTER_MS = 5000; // A page that is awake has ten events a second.
const READS = ["sale", "orders", "place", "entry"];
const NO_CHOICE = { sku: undefined, quantity: 1 };

const NOBODY = {
  buyer: null,
  orders: null, // The orders are newest first, and null until they are known.
  attempt: null, // Only a click begins an attempt, for the terms that the button showed. attempt.js steps through it.
  place: null,
  entry: null, // This is the buyer's entry in a raffle, or on a waiting list.
  refusal: null,
  command: null, // Any other click is kept as {name, stage}. Its stage is "confirm", "send", "wait" or a refusal's code.
  checkout: null, // This is the last one that the buyer opened, with its `orderId`.
  refreshed: [], // These orders were won, or asked about, since the buyer last came to this page.
  wantsMoreAt: null,
  spentKeys: 0,
  drawNumber: null, // This is the number that the server last gave.
  check: null, // This is the browser's own result of the draw.
};

export function initialState({ saleId, hasGuests, hasCheckouts, signInUrl }) {
  return { ...NOBODY, saleId, hasGuests, hasCheckouts, signInUrl, choice: NO_CHOICE, hasChosen: false, renewal: null, sale: null, isGone: false, isVisible: true, calls: {}, now: 0 };
}

export function transition(before, event) {
  const hasSlept = event.now - before.now > ASLEEP_AFTER_MS || (event.type === "woke" && !before.isVisible);
  const calls = hasSlept ? afterSleep(before.calls, event.now) : before.calls;
  const state = withoutVainAttempt(withoutOldClick(afterTheWait({ ...before, calls, now: event.now })));
  const after = withoutVainAttempt(withoutChangedClick(EVENTS[event.type](state, event)));
  return { ...after, renewal: renewalOf(after) };
}

const EVENTS = {
  tick: (state) => state,
  checkedDraw: (state, { check }) => ({ ...state, check }),
  slept: (state) => ({ ...state, isVisible: false }),
  woke: (state) => askAgain({ ...state, isVisible: true, refreshed: [] }, ...READS),
  identified: (state, { buyer, isTokenBad }) => (isTokenBad ? withRefusal(withBuyer(state, null), "bad_token") : withBuyer(state, buyer)),
  leftToRenew(state) {
    const triesLeft = state.buyer.endsAt > state.now ? 1 : 0;
    return { ...state, renewal: { ...state.renewal, triesLeft, isLeaving: true, leftAt: state.now } };
  },
  reloaded(state, { attempt, choice, spentKeys = 0, renewal = null, buyerId, awayMs }) {
    const isSameBuyer = buyerId && buyerId === state.buyer?.id;
    const goesOn = isSameBuyer && awayMs >= 0 && awayMs < (renewal?.isLeaving ? CLICK_LASTS_MS : RELOAD_TAKES_MS);
    // A choice that was made before signing in is carried on too, but never another buyer's.
    const kept = { choice: isSameBuyer || !buyerId ? choice : NO_CHOICE, spentKeys: isSameBuyer ? spentKeys : 0, renewal: renewal && { ...renewal, isLeaving: false } };
    return { ...state, ...kept, hasChosen: Boolean(goesOn && attempt), attempt: goesOn ? attempt : null };
  },

  chose(state, { choice }) {
    if (isBuying(state)) return state;
    return { ...state, choice, hasChosen: true, refusal: null };
  },
  choseInAnotherTab(state, event) {
    const choice = { sku: event.choice.sku ?? state.choice.sku, quantity: event.choice.quantity };
    if (!state.attempt || !state.sale || isForChoice({ ...state, choice })) return state;
    return { ...state, attempt: { ...state.attempt, laterChoice: choice } };
  },
  wantedMore(state) {
    const sku = state.sale && chosenVariant(state)?.remaining ? state.choice.sku : undefined;
    return { ...state, wantsMoreAt: markOf(state), choice: { sku, quantity: 1 }, refusal: null };
  },
  bought(state) {
    if (!mayBuy(state) || !(state.buyer || state.hasGuests)) return state;
    if (!chosenVariant(state)) return withRefusal(state, "no_choice");
    const attempt = beginAttempt(state.sale, { ...termsOf(state), isPatient: true, heardAt: state.now, mark: state.orders && markOf(state) });
    const command = state.buyer ? null : { name: "signIn", stage: "send" };
    return { ...state, attempt, command, refusal: null, calls: without(state.calls, "place") };
  },
  entered(state) {
    if (!mayEnter(state) || !(state.buyer || state.hasGuests)) return state;
    if (!chosenVariant(state)) return withRefusal(state, "no_choice");
    const { sku, quantity } = termsOf(state);
    const wish = { sku, quantity, reference: state.entry?.reference };
    const enter = { name: "enter", stage: "send", wish };
    return { ...state, refusal: null, command: state.buyer ? enter : { name: "signIn", stage: "send", next: enter } };
  },
  solved: (state, { answer }) => withCaptcha(state, (attempt) => afterSolving(attempt, answer, state.now)),
  skippedCaptcha: (state, { kind }) => withCaptcha(state, (attempt) => anotherChallenge(attempt, null, kind)),
  commanded(state, { command }) {
    if (state.command?.stage === "send" || (command?.name === "leave" && isBuying(state))) return state;
    const checkout = command?.stage === "send" ? null : state.checkout; // The server may be about to close it.
    const isLeaving = command?.name === "leave" && command.stage === "send";
    return { ...state, command, checkout, refusal: null, attempt: isLeaving ? null : state.attempt };
  },

  sent(state, { channel, id, request }) {
    const call = { ...state.calls[channel], id, isOpen: true, sentAt: state.now, timetable: timetableOf(state) };
    const isPurchase = channel === "attempt" && state.attempt.step === "buy";
    const purchase = isPurchase && { isUnsure: true, mark: state.attempt.mark ?? markOf(state) };
    const attempt = state.attempt && { ...state.attempt, ...purchase };
    const refreshed = channel === "refresh" ? [...state.refreshed, request.orderId] : state.refreshed;
    return { ...state, attempt, refreshed, calls: { ...state.calls, [channel]: call } };
  },
  answered(before, { channel, id, answer }) {
    const call = before.calls[channel];
    if (call?.id !== id) return before; // The request was made for another buyer or attempt.
    const heardAt = answer.mayRetry ? call.heardAt : before.now;
    const ended = { ...call, isOpen: false, heardAt, hasFailed: answer.mayRetry, jitter: answer.jitter };
    const state = { ...before, calls: { ...before.calls, [channel]: ended } };
    if (answer.code === "unauthenticated" && state.buyer) {
      if (isLeavingToRenew(state)) return state;
      const isUnexpired = state.buyer.endsAt > state.now + ASLEEP_AFTER_MS;
      if (!isUnexpired && mayRenew(state)) return { ...state, buyer: { ...state.buyer, endsAt: state.now } };
      return withRefusal(withBuyer(state, null), isUnexpired ? "bad_token" : answer.code);
    }
    return ANSWERS[channel](state, answer);
  },
};

const ANSWERS = {
  sale(state, { body: sale, code }) {
    if (!sale) return code === "not_found" ? { ...state, isGone: true } : state;
    if (Date.parse(sale.server_time) < Date.parse(state.sale?.server_time)) return state;
    const isGivenOut = sale.draw_state === "drawn" && state.sale?.remaining > 0 && !sale.remaining;
    const isDrawNews = state.sale && (state.sale.draw_state !== sale.draw_state || isGivenOut);
    return askAgain({ ...state, sale, isGone: false }, ...(isDrawNews ? ["entry"] : []));
  },
  signIn: (state) => state,
  orders: (state, { body }) => (body ? withOrders(state, body.results) : state),
  refresh: (state, { body }) => (body ? withOrders(state, [body]) : state),
  place: (state, { body, mayRetry }) => (mayRetry ? state : withPlace(state, body, "place")),
  entry: (state, { body, mayRetry }) => (mayRetry ? state : withEntry(state, body ?? null)),
  attempt(before, answer) {
    const attempt = afterAnswer(before.attempt, answer, before.sale, before.now);
    let state = { ...before, attempt };
    if (answer.mayRetry) return state;
    state.attempt = { ...attempt, heardAt: state.now, isUnsure: false };
    if (answer.code) state = askAgain(state, "sale");
    if (attempt.place !== before.attempt.place) state = withPlace(state, attempt.place, "attempt");
    if (attempt.order) {
      const refreshed = [...state.refreshed, attempt.order.id];
      return askAgain({ ...withOrders(state, [attempt.order]), attempt: null, place: null, refreshed }, "sale");
    }
    if (!attempt.refusal) return state;
    const { code, limit, isSpent } = attempt.refusal;
    if (code === "changed_elsewhere") return withChoiceFromElsewhere(state, { ...state.choice, sku: state.place.sku });
    const place = ["sold_out", "not_enough_stock", "price_changed"].includes(code) ? state.place : null;
    return withRefusal({ ...state, attempt: null, place, spentKeys: state.spentKeys + isSpent }, code, limit);
  },
  command(state, { body, code, limit, errors, buyer, retryAfterMs }) {
    const { command, attempt } = state;
    if (code === "checkout_still_open") return { ...state, command: { ...command, stage: "wait", until: state.now + retryAfterMs } };
    if (!command.orderId && ["not_started", "paused", "ended", "limit_reached"].includes(code)) {
      return withRefusal(askAgain({ ...state, command: null }, "orders", "sale"), code, limit);
    }
    if (code) {
      return askAgain({ ...state, command: { ...command, stage: code, errors }, attempt: state.buyer && attempt }, "orders", "entry", "sale");
    }
    if (command.name === "signIn") {
      return { ...withBuyer(state, buyer), attempt, command: command.next ?? null, orders: command.login ? null : [] };
    }
    if (["enter", "withdraw"].includes(command.name)) {
      // A read that is still on its way may be older than this answer, so nothing may hear it.
      return withEntry({ ...state, command: null, calls: { ...state.calls, entry: { sentAt: state.now } } }, body);
    }
    if (command.name === "leave") return { ...state, command: null, place: null, calls: without(state.calls, "place") };
    if (command.name === "checkout") return { ...state, command: null, checkout: { ...body, orderId: command.orderId } };
    return askAgain(withOrders({ ...state, command: null }, [body]), "sale", "entry");
  },
};

function withBuyer(state, buyer) {
  if (buyer && buyer.id === state.buyer?.id) return { ...state, buyer, calls: without(state.calls, "orders") };
  const choice = state.buyer ? { choice: NO_CHOICE, hasChosen: false } : {};
  return { ...state, ...NOBODY, ...choice, buyer, calls: state.calls.sale ? { sale: state.calls.sale } : {} };
}

function withOrders(before, found) {
  const byAge = [...(before.orders ?? []), ...found].sort((a, b) => Date.parse(a.updated_at) - Date.parse(b.updated_at));
  const latest = new Map(byAge.map((order) => [order.id, order]));
  const state = { ...before, orders: [...latest.values()].sort((a, b) => (BigInt(a.id) < BigInt(b.id) ? 1 : -1)) };
  const { attempt } = state;
  const earlierMark = attempt ? (attempt.mark ?? markOf(state)) : markOf(before);
  // A new order ends the attempt, in whichever tab or on whichever device it was won.
  if (markOf(state) !== earlierMark) {
    const ended = askAgain({ ...state, attempt: null, place: null }, "entry");
    const isOver = !["pending_payment", "paid"].includes(state.orders[0].status);
    // The purchase's answer may have come first, and ended the attempt without bringing the order.
    const hasClicked = attempt || standingRefusal(before)?.code === "idempotency_key_reused";
    return hasClicked && isOver ? withRefusal(ended, "earlier_order") : ended;
  }
  return { ...state, attempt: attempt && { ...attempt, mark: earlierMark } };
}

function withPlace(state, found, channel) {
  const place = found ? { ...found, at: state.now, timetable: state.calls[channel].timetable } : null;
  if (place?.state === "waiting" && place.position) {
    // The estimate only ever comes nearer, for as long as the buyer waits for the same turn.
    const isSameWait = ["sku", "timetable", "missed_turn", "position"].every((name) => state.place?.[name] === place[name]);
    const earlier = (isSameWait && state.place.turnAt) || Infinity;
    place.turnAt = Math.min(earlier, state.now + 1000 * place.estimated_wait_seconds);
  }
  const choice = place?.sku && !state.choice.sku ? { ...state.choice, sku: place.sku } : state.choice;
  return { ...state, place, choice, drawNumber: found?.draw_number ?? state.drawNumber };
}

function withEntry(before, entry) {
  const isShown = mayStillWin(entry) && !before.hasChosen && !before.attempt;
  const choice = isShown ? { sku: entry.sku || undefined, quantity: entry.quantity } : before.choice;
  const state = { ...before, entry, choice };
  return entry?.order_id && !state.orders?.some(({ id }) => id === entry.order_id) ? askAgain(state, "orders") : state;
}

function withRefusal(state, code, limit) {
  return { ...state, refusal: { code, limit, at: state.now, grounds: groundsOf(state) } };
}

function withCaptcha(state, change) {
  return state.attempt?.step === "solve" ? { ...state, attempt: { ...change(state.attempt), heardAt: state.now } } : state;
}

/** A click that waited for an earlier checkout to lapse is sent again, unless the page slept long past that. */
function afterTheWait(state) {
  const { command, orders, now } = state;
  if (command?.stage !== "wait") return state;
  const stands = now < command.until + CLICK_LASTS_MS && orders.some((order) => order.id === command.orderId && isPayable(order, now));
  return { ...state, command: stands ? { ...command, stage: now < command.until ? "wait" : "send" } : null };
}

function withoutOldClick(state) {
  const { attempt } = state;
  if (!attempt || !state.sale || attempt.step === "solve" || state.now - attempt.heardAt < CLICK_LASTS_MS) return state;
  if (isBuying(state)) return withRefusal({ ...state, attempt: null }, "unanswered");
  return state.place ? { ...state, attempt: null } : withRefusal({ ...state, attempt: null }, "interrupted");
}

function isForChoice(state) {
  const { sku, quantity } = termsOf(state);
  return sku === state.attempt.sku && quantity === state.attempt.quantity;
}

/** A click stands only while the page shows its variant, quantity and price. A place in the waiting room outlasts it. */
function withoutChangedClick(state) {
  const { attempt } = state;
  if (!attempt || !state.sale || isBuying(state)) return state;
  if (attempt.laterChoice) return withChoiceFromElsewhere(state, attempt.laterChoice);
  if (!isForChoice(state) || !hasValidQuantity(state)) return { ...state, attempt: null };
  const { price, currency } = termsOf(state);
  return price === attempt.price && currency === attempt.currency ? state : withRefusal({ ...state, attempt: null }, "price_changed");
}

function withChoiceFromElsewhere(state, choice) {
  return withRefusal({ ...state, attempt: null, choice, hasChosen: true }, "changed_elsewhere");
}

/** Ends an attempt that cannot win, unless it may have won already. No later one may hear its answers. */
function withoutVainAttempt(state) {
  const phase = phaseOf(state);
  const isOffSale = phase && (phase !== "open" || isShort(state));
  const isClosed = state.isGone || phase === "ended" || (isOffSale && state.sale.entry !== "queue");
  if (state.attempt && (!isClosed || isBuying(state))) return state;
  const place = phase === "ended" || state.sale?.entry !== "queue" ? null : state.place;
  return { ...state, attempt: null, place, calls: without(state.calls, "attempt") };
}

/** What failed or went unanswered during a sleep says nothing about the shop, so each read starts afresh. */
function afterSleep(calls, now) {
  const fresh = READS.filter((name) => calls[name]).map((name) => [name, { sentAt: 0, heardAt: now }]);
  return { ...calls, ...Object.fromEntries(fresh) };
}

function askAgain(state, ...channels) {
  const due = channels.filter((name) => state.calls[name]).map((name) => [name, { ...state.calls[name], sentAt: 0 }]);
  return { ...state, calls: { ...state.calls, ...Object.fromEntries(due) } };
}

function without(calls, channel) {
  return Object.fromEntries(Object.entries(calls).filter(([name]) => name !== channel));
}
