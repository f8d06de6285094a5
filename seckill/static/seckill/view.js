// Decides what the sale page shows, as a pure function of its state, which render.js then writes into the page. A
// sentence is {word, tone, ...values}, where `word` is a key of WORDS in seckill/pages/words.py.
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
    message: messageOf(state, phase),
    trouble: troubleOf(state),
    limitNote: limit && plain(`at_limit_of_${limit}`),
    button: buttonOf(state, isSelling),
    mayChoose: Boolean(isSelling && !limit && !isBuying(state) && !mustAskForMore(state)),
    mayWantMore: isSelling && !limit && mustAskForMore(state),
    mayLeave: isSelling && place && !isBuying(state) && command?.stage !== "send",
    captcha: attempt?.step === "solve" ? attempt.challenge.image : null,
    isSigningIn: Boolean(command?.name === "signIn" && !state.hasGuests),
    verdictOnDraw: verdictOnDraw(state),
    orders: (state.orders ?? []).map((order) => cardOf(state, order)),
  };
}

function buttonOf(state, isSelling) {
  if (!state.buyer && !state.hasGuests) return { word: "sign_in_to_buy", isEnabled: Boolean(isSelling) };
  const isInRoom = state.sale?.entry === "queue" && state.place?.state !== "admitted";
  const word = isInRoom ? (state.place && !state.attempt ? "keep_waiting" : "join") : "buy";
  return { word, isEnabled: mayBuy(state) };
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
  const refusal = standingRefusal(state);
  if (refusal) return bad(refusal.code === "sold_out" && phase !== "sold_out" ? "variant_gone" : `refused_${refusal.code}`);
  if (!phase) return null;
  const hasWon = mustAskForMore(state) || limitReached(state) || phase !== "open";
  if (!attempt && hasWon && orders?.some((order) => isPayable(order, now))) return good("won");
  if (phase === "ended") return plain("refused_ended");
  if (!attempt && (mustAskForMore(state) || limitReached(state))) return null;
  if (!hasValidQuantity(state)) return bad("bad_quantity", { most: mostUnits(state) });
  const shortage = phase === "open" && shortageOf(state);
  if (attempt?.step === "solve") return attempt.lastChallenge ? bad(`captcha_${attempt.lastChallenge}`) : null;
  if (state.place) return (!attempt && shortage) || placeOf(state, phase);
  if (attempt) return plain(attempt.step === "join" ? "joining" : "buying");
  return ["sold_out", "paused"].includes(phase) ? plain(`refused_${phase}`) : shortage || null;
}

function shortageOf(state) {
  const remaining = chosenVariant(state)?.remaining;
  if (remaining === 0 && state.sale.variants.length > 1) return bad("variant_gone");
  return remaining > 0 && remaining < state.choice.quantity && bad("refused_not_enough_stock");
}

function placeOf(state, phase) {
  const { place, sale, now, attempt } = state;
  const turnEndsAt = place.at + 1000 * place.turn_seconds_left;
  if (phase === "open" && now < turnEndsAt) return good("your_turn", { seconds: Math.ceil((turnEndsAt - now) / 1000) });
  if (!attempt) return plain("has_place");
  if (phase === "scheduled") return good(sale.seed ? "waiting_for_restart" : "waiting_for_draw");
  if (phase === "paused") return plain("waiting_paused");
  if (phase === "sold_out") return plain("waiting_sold_out");
  if (place.state !== "waiting" || !place.position || place.timetable !== timetableOf(state)) return plain("finding_place");
  const minutes = Math.round((place.estimated_wait_seconds - (now - place.at) / 1000) / 60);
  return plain(minutes > 0 ? "waiting_minutes" : "waiting", { position: place.position, ahead: place.ahead, minutes });
}

function verdictOnDraw({ sale, check, drawNumber }) {
  if (!sale?.seed) return plain("seed_is_secret");
  if (!check) return plain("cannot_check");
  if (!check.matchesHash || (drawNumber ?? check.number) !== check.number) return bad("draw_differs");
  return good(drawNumber === null ? "seed_matches" : "draw_matches");
}

function failureOf({ name, stage }) {
  if (stage === "unavailable") return bad(`unanswered_${name}`);
  return bad(stage === "unauthenticated" ? "wrong_password" : `refused_${stage}`);
}

function cardOf({ command, checkout, now }, order) {
  const mayPay = isPayable(order, now);
  const mayCancel = mayPay || (order.status === "paid" && Number(order.amount) === 0);
  const stage = mayCancel && command?.orderId === order.id ? command.stage : null;
  return {
    order,
    status: order.status === "pending_payment" && !mayPay ? "overdue" : order.status,
    mayPay,
    mayCancel,
    qrCode: (mayPay && checkout?.orderId === order.id && now < Date.parse(checkout.expires_at) && checkout.qr_code) || null,
    isConfirming: stage === "confirm",
    isBusy: stage === "send",
    failure: stage && !["confirm", "send"].includes(stage) ? failureOf(command) : null,
  };
}
