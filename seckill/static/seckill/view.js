// Decides what the sale page shows, as a pure function of its state, which render.js then writes into the page. A
// sentence is {word, tone, ...values}, where `word` is a key of WORDS in seckill/pages/words.py.
import { isForAnother } from "./attempt.js";
import { isRaffle, mayEnter, mayWithdraw, shownPhaseOf, wordForEntering, wordForEntry } from "./entries.js";
import {
  chosenVariant,
  hasValidQuantity,
  isBuying,
  isOutOfTouch,
  isPayable,
  limitReached,
  mayBuy,
  mostUnits,
  mustAskForMore,
  phaseOf,
  secondsOfTurn,
  standingRefusal,
  timetableOf,
} from "./facts.js";

const good = (word, values) => ({ word, tone: "good", ...values });
const plain = (word, values) => ({ word, tone: "plain", ...values });
const bad = (word, values) => ({ word, tone: "bad", ...values });

export function viewOf(state) {
  const { sale, attempt, place, command } = state;
  const phase = phaseOf(state);
  const isSelling = sale && phase !== "ended" && !state.isGone;
  const limit = isSelling && limitReached(state);
  return {
    phase,
    shownPhase: shownPhaseOf(state),
    message: messageOf(state, phase),
    trouble: troubleOf(state),
    limitNote: limit && plain(`at_limit_of_${limit}`),
    button: buttonOf(state, isSelling),
    mayChoose: Boolean(isSelling && !limit && !isBuying(state) && !mustAskForMore(state)),
    mayWantMore: isSelling && !limit && mustAskForMore(state),
    mayLeave: isSelling && place && !isBuying(state) && command?.stage !== "send",
    mustStay: Boolean(isSelling && sale.entry === "queue" && !limit),
    missedTurn: place?.missed_turn && !secondsOfTurn(state) && !isBuying(state) ? bad("missed_turn") : null,
    waitButton: !isRaffle(state) && mayEnter(state) ? wordForEntering(state) : null,
    entry: entryOf(state),
    mayWithdraw: Boolean(sale) && mayWithdraw(state),
    question: command?.stage === "confirm" ? command.name : null,
    captcha: attempt?.step === "solve" ? attempt.challenge.image : null,
    isSigningIn: Boolean(command?.name === "signIn" && !state.hasGuests),
    verdictOnDraw: verdictOnDraw(state),
    orders: (state.orders ?? []).map((order) => cardOf(state, order)),
  };
}

function buttonOf(state, isSelling) {
  if (!state.buyer && !state.hasGuests) return { word: "sign_in_to_buy", isEnabled: Boolean(isSelling) };
  if (isRaffle(state)) return { word: wordForEntering(state), isEnabled: mayEnter(state) };
  const isInRoom = state.sale?.entry === "queue" && state.place?.state !== "admitted";
  const word = isInRoom ? (state.place && !state.attempt ? "keep_waiting" : "join") : "buy";
  return { word, isEnabled: mayBuy(state) };
}

function entryOf(state) {
  const word = wordForEntry(state);
  const { position, sku, quantity } = state.entry ?? {};
  return word && (["entry_lapsed", "entry_lost"].includes(word) ? plain : good)(word, { position, sku, quantity });
}

function troubleOf(state) {
  if (isOutOfTouch(state)) return bad("out_of_touch");
  return state.calls.orders?.hasFailed ? bad("orders_out_of_touch") : null;
}

function messageOf(state, phase) {
  const { attempt, command, orders, now } = state;
  if (state.isGone) return bad("gone");
  if (command && !command.orderId && !["confirm", "send"].includes(command.stage)) return failureOf(command);
  if (attempt?.failures) return plain(attempt.orderId ? "reserved" : "retrying");
  if (isBuying(state)) return attempt.orderId ? good("reserved") : plain("buying");
  const [refusal, seconds] = [standingRefusal(state), secondsOfTurn(state)];
  if (seconds && !limitReached(state) && !mustAskForMore(state)) return turnOf(state, seconds);
  if (refusal) return bad(refusal.code === "sold_out" && phase !== "sold_out" ? "variant_gone" : `refused_${refusal.code}`);
  if (!phase) return null;
  const hasWon = mustAskForMore(state) || limitReached(state) || phase !== "open";
  if (!attempt && hasWon && orders?.some((order) => isPayable(order, now))) return good("won");
  if (!attempt && hasWon && orders?.[0]?.status === "paid" && Number(orders[0].amount) === 0) return good("won_free");
  if (phase === "ended") return plain("refused_ended");
  if (!attempt && (mustAskForMore(state) || limitReached(state))) return null;
  if (!hasValidQuantity(state)) return bad("bad_quantity", { most: mostUnits(state) });
  if (isRaffle(state)) return phase === "paused" ? plain("refused_paused") : null;
  const shortage = phase === "open" && shortageOf(state);
  if (attempt?.step === "solve") return attempt.lastChallenge ? bad(`captcha_${attempt.lastChallenge}`) : null;
  if (state.place) return (!attempt && shortage) || placeOf(state, phase);
  if (attempt) return plain({ join: "joining", wait: "finding_place" }[attempt.step] ?? "buying");
  if (phase === "sold_out" && state.sale.waiting_list) return plain("sold_out_with_list");
  return ["sold_out", "paused"].includes(phase) ? plain(`refused_${phase}`) : shortage || null;
}

function shortageOf(state) {
  const remaining = chosenVariant(state)?.remaining;
  if (remaining === 0 && state.sale.variants.length > 1) return bad("variant_gone");
  return remaining > 0 && remaining < state.choice.quantity && bad("refused_not_enough_stock");
}

function turnOf(state, seconds) {
  const variant = chosenVariant(state);
  if (variant?.remaining === 0) return bad("your_turn_but_gone", { seconds });
  if (isForAnother(state.place, variant?.sku)) return plain(state.attempt ? "finding_place" : "has_place");
  const most = Math.min(mostUnits(state), variant?.remaining ?? Infinity);
  const fits = hasValidQuantity(state) && state.choice.quantity <= most;
  return fits ? good("your_turn", { seconds }) : bad("your_turn_but_short", { seconds, most });
}

function placeOf(state, phase) {
  const { place, sale, now, attempt } = state;
  if (!attempt) return plain("has_place");
  if (phase === "scheduled") return good(sale.seed ? "waiting_for_restart" : "waiting_for_draw");
  if (phase === "paused") return plain("waiting_paused");
  if (phase === "sold_out") return plain("waiting_sold_out");
  if (chosenVariant(state)?.remaining === 0) return plain("waiting_variant_gone");
  const isCurrent = place.timetable === timetableOf(state) && !isForAnother(place, state.choice.sku);
  if (!place.turnAt || !isCurrent) return plain("finding_place");
  if (!place.ahead) return plain("waiting_next");
  const minutes = Math.round((place.turnAt - now) / 60_000);
  return plain(minutes > 0 ? "waiting_minutes" : "waiting", { ahead: place.ahead, minutes });
}

function verdictOnDraw({ sale, check, drawNumber }) {
  if (sale?.entry === "raffle") return verdictOnRaffle(sale, check);
  if (!sale?.seed) return plain("seed_is_secret");
  if (!check) return plain("cannot_check");
  if (!check.matchesHash || (drawNumber ?? check.number) !== check.number) return bad("draw_differs");
  return good(drawNumber === null ? "seed_matches" : "draw_matches");
}

function verdictOnRaffle({ seed }, check) {
  if (!seed) return plain("seed_is_secret_until_draw");
  if (!check) return null;
  if (check.problem) return (check.problem === "draw_differs" ? bad : plain)(check.problem);
  return good(check.place ? "raffle_matches_with_place" : "raffle_matches", check);
}

function failureOf({ name, stage }) {
  if (["enter", "withdraw"].includes(name) && ["invalid_transition", "too_many_places"].includes(stage)) return bad(`entry_${stage}`);
  if (stage === "unavailable") return bad(`unanswered_${name}`);
  return bad(stage === "unauthenticated" ? "wrong_password" : `refused_${stage}`);
}

function cardOf({ command, checkout, now }, order) {
  const mayPay = isPayable(order, now);
  const mayCancel = mayPay || (order.status === "paid" && Number(order.amount) === 0);
  const stage = mayCancel && command?.orderId === order.id ? command.stage : null;
  return {
    order,
    status: order.status === "pending_payment" && !mayPay && !order.payment_processing ? "overdue" : order.status,
    mayPay,
    mayCancel,
    qrCode: (mayPay && checkout?.orderId === order.id && now < Date.parse(checkout.expires_at) && checkout.qr_code) || null,
    isConfirming: stage === "confirm",
    isBusy: stage === "send",
    wait: stage === "wait" ? waitOf(command, order, now) : null,
    failure: stage && !["confirm", "send", "wait"].includes(stage) ? failureOf(command) : null,
  };
}

function waitOf({ name, until }, order, now) {
  const word = until < Date.parse(order.pay_by) ? `waits_to_${name}` : `outlasts_${name}`;
  return { sentence: plain(word), msLeft: until - now };
}
