// Decides what the sale page shows, as a pure function of its state, which render.js then writes into the page. A
// sentence is {word, tone, ...values}, where `word` is a key of WORDS in seckill/pages/words.py.
import { captchaOf, isForAnother } from "./attempt.js";
import { buttonOf } from "./button.js";
import {
  isLeftToTheList,
  isRaffle,
  mayEnter,
  mayStillWin,
  mayWithdraw,
  notesOnEntry,
  sentenceOfEntry,
  shownPhaseOf,
  stageOfDraw,
  waitsForChoice,
  wordForEntering,
} from "./entries.js";
import {
  chosenVariant,
  hasValidQuantity,
  isBuying,
  isOfAnEarlierSlot,
  isOutOfTouch,
  isPayable,
  isRoomsDrawOpen,
  lacksAddress,
  limitReached,
  mostUnits,
  mustAskForMore,
  mustRenew,
  phaseOf,
  secondsOfTurn,
  shownStatusOf,
  slotOf,
  slotWithMore,
  standingRefusal,
  timetableOf,
  variantOf,
} from "./facts.js";

const ASKS_FOR_A_PRESS = ["changed_elsewhere", "earlier_order", "interrupted", "no_choice", "price_changed"];

const good = (word, values) => ({ word, tone: "good", ...values });
const plain = (word, values) => ({ word, tone: "plain", ...values });
const bad = (word, values) => ({ word, tone: "bad", ...values });

export function viewOf(state) {
  const { sale, attempt, place, command } = state;
  const phase = phaseOf(state);
  const isSelling = sale && phase !== "ended" && !state.isGone;
  const limit = isSelling && limitReached(state);
  const wantsATurn = isSelling && sale.entry === "queue" && !limit && (attempt || !mustAskForMore(state));
  const mustStay = Boolean(wantsATurn && !isLeftToTheList(state));
  const entry = sentenceOfEntry(state);
  return {
    phase,
    shownPhase: shownPhaseOf(state),
    countdown: sale && countdownOf(state, phase),
    stock: sale && stockOf(state, phase),
    message: messageOf(state, phase),
    trouble: troubleOf(state),
    limitNote: limit && plain(`at_limit_of_${limit}`),
    button: buttonOf(state),
    mayChoose: Boolean(isSelling && !limit && !isBuying(state) && !mustAskForMore(state)),
    mayWantMore: isSelling && !limit && mustAskForMore(state) && !isRaffle(state),
    mayLeave: isSelling && place && !isBuying(state) && command?.stage !== "send",
    leaveQuestion: isRoomsDrawOpen(state) ? "leave_before_draw" : "leave_after_draw",
    isRoomsDrawOpen: isRoomsDrawOpen(state),
    mustStay,
    missedTurn: mustStay && place?.missed_turn && !secondsOfTurn(state) && !isBuying(state) ? bad("missed_turn") : null,
    waitButton: !isRaffle(state) && mayEnter(state) ? wordForEntering(state) : null,
    raffleNote: raffleNoteOf(state, entry),
    entry,
    entryNotes: notesOnEntry(state, { mustStay: mustStay || command?.stage === "wait" }).map((word) => plain(word)),
    mayWithdraw: Boolean(sale) && mayWithdraw(state),
    question: command?.stage === "confirm" ? command.name : null,
    captcha: attempt?.step === "solve" ? captchaOf(attempt) : null,
    isSigningIn: Boolean(command?.name === "signIn" && !state.hasGuests),
    verdictOnDraw: verdictOnDraw(state),
    orders: (state.orders ?? []).map((order) => cardOf(state, order)),
  };
}

function countdownOf(state, phase) {
  const [{ sale }, slot] = [state, slotOf(state)];
  if (phase === "scheduled") return { word: isBetweenSlots(state) ? "next_slot_in" : "starts_in", until: (slot ?? sale).starts_at };
  if (shownPhaseOf(state) === "entering") return { word: "draw_in", until: sale.draw_at };
  if (phase === "sold_out" && slotWithMore(state)) return { word: "next_slot_in", until: slotWithMore(state).starts_at };
  const isFollowed = slot && Date.parse(slot.ends_at) < Date.parse(sale.ends_at);
  return isFollowed ? { word: "slot_ends_in", until: slot.ends_at } : { word: "ends_in", until: sale.ends_at };
}

/** What a slot can give says nothing of the sale's whole stock, so its bar is measured by the slot. */
function stockOf(state, phase) {
  const [{ remaining, stock }, slot] = [state.sale, slotOf(state)];
  if (!slot || phase === "ended") return { word: "remaining", remaining, stock };
  const word = phase === "scheduled" ? "left_for_next_slot" : "left_in_slot";
  return { word, remaining, stock: Math.max(remaining, slot.units || stock) };
}

const isBetweenSlots = (state) => phaseOf(state) === "scheduled" && state.sale.slots?.indexOf(slotOf(state)) > 0;

/** Says whether it is worth coming back for another slot. */
function outlookOf(state, phase) {
  if (phase === "sold_out") return slotWithMore(state) && "slot_sold_out";
  if (!isBetweenSlots(state)) return null;
  return state.sale.remaining || slotWithMore(state) || isOfAnEarlierSlot(state) ? "between_slots" : "sold_out_between_slots";
}

/** Once the list should have closed, an entry's own sentence tells of the draw. */
function raffleNoteOf(state, entry) {
  const stage = stageOfDraw(state);
  const isTold = stage === "open" || (!entry && ["postponed", "called_off", "drawn"].includes(stage));
  return isTold ? plain(`raffle_${stage}`) : null;
}

function troubleOf(state) {
  if (isOutOfTouch(state)) return bad("out_of_touch");
  if (mustRenew(state) && state.calls.signIn?.hasFailed) return bad("sign_in_is_down");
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
  if (refusal && !(phase === "ended" && ASKS_FOR_A_PRESS.includes(refusal.code))) return refusalOf(state, refusal.code, phase);
  if (!phase) return null;
  const hasWon = mustAskForMore(state) || limitReached(state) || phase !== "open";
  if (!attempt && hasWon && orders?.some((order) => isPayable(order, now))) return winOf(state);
  if (!attempt && hasWon && orders?.[0]?.status === "paid" && Number(orders[0].amount) === 0) return good("won_free");
  if (phase === "ended") return plain("refused_ended");
  if (!attempt && (mustAskForMore(state) || limitReached(state))) return null;
  if (!hasValidQuantity(state)) return bad("bad_quantity", { most: mostUnits(state) });
  if (isRaffle(state)) return phase === "paused" && !state.entry ? plain("refused_paused") : null;
  if (["open", "sold_out"].includes(phase) && isLeftToTheList(state)) return adviceOnTheList(state, phase);
  const shortage = phase === "open" && shortageOf(state);
  if (attempt?.step === "solve") return attempt.lastChallenge ? bad(`${captchaOf(attempt).kind}_${attempt.lastChallenge}`) : null;
  if (state.place) return (!attempt && shortage) || placeOf(state, phase);
  if (attempt) return plain({ join: "joining", wait: "finding_place" }[attempt.step] ?? "buying");
  if (outlookOf(state, phase)) return plain(outlookOf(state, phase));
  return ["sold_out", "paused"].includes(phase) ? plain(`refused_${phase}`) : shortage || null;
}

/** An earlier try may have won, for another variant than the one that is chosen now. */
function winOf({ orders, choice, now }) {
  const order = orders.find((each) => isPayable(each, now));
  return choice.sku && order.sku && order.sku !== choice.sku ? good("won_another", { name: order.variant_name || order.sku }) : good("won");
}

function refusalOf(state, code, phase) {
  if (["sold_out", "not_started"].includes(code) && outlookOf(state, phase)) return bad(outlookOf(state, phase));
  if (code === "limit_reached" && isByTheCampaign(state)) return bad("refused_by_campaign");
  if (code !== "sold_out") return bad(`refused_${code}`);
  if (phase !== "sold_out") return bad("variant_gone");
  return bad(state.sale.waiting_list ? "sold_out_with_list" : "refused_sold_out");
}

/** A waiting room does not name the limit that turns a buyer away. It is the campaign's, if their orders here leave room. */
function isByTheCampaign(state) {
  const { refusal, sale } = state;
  return refusal.limit ? refusal.limit === "campaign" : Boolean(sale.campaign) && !limitReached(state);
}

/** A place in the waiting room counts on the list until its buyer has had an order. */
function adviceOnTheList(state, phase) {
  if (waitsForChoice(state)) return null;
  if (state.place && !state.orders?.length) return plain("join_list_with_place");
  return phase === "sold_out" ? plain("sold_out_with_list") : bad("variant_gone");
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
  const { place, now, attempt } = state;
  if (!attempt) return plain("has_place");
  if (phase === "scheduled") return good(isRoomsDrawOpen(state) ? "waiting_for_draw" : "waiting_for_restart");
  if (phase === "paused") return plain("waiting_paused");
  if (phase === "sold_out") return plain("waiting_sold_out");
  if (chosenVariant(state)?.remaining === 0) return plain("waiting_variant_gone");
  const isCurrent = place.timetable === timetableOf(state) && !isForAnother(place, state.choice.sku);
  if (!place.turnAt || !isCurrent) return plain("finding_place");
  if (!place.ahead) return plain("waiting_next");
  const minutes = Math.round((place.turnAt - now) / 60_000);
  return plain(minutes > 0 ? "waiting_minutes" : "waiting", { ahead: place.ahead, minutes });
}

/** A verdict is a list of sentences, and has the tone of its last. */
function verdictOnDraw(state) {
  return isRaffle(state) ? verdictOnRaffle(state) : [verdictOnRoom(state)];
}

function verdictOnRoom({ sale, check, drawNumber }) {
  if (!sale?.seed) return plain("seed_is_secret");
  if (!check) return plain("cannot_check");
  if (!check.matchesHash || (drawNumber ?? check.number) !== check.number) return bad("draw_differs");
  return good(drawNumber === null ? "seed_matches" : "draw_matches");
}

function verdictOnRaffle(state) {
  const { sale, check } = state;
  if (stageOfDraw(state) === "called_off") return [plain("raffle_called_off")];
  if (!sale.seed) return [plain("seed_is_secret_until_draw")];
  if (!check) return [];
  if (check.problem) return [(check.problem === "draw_differs" ? bad : plain)(check.problem)];
  const variant = check.place && variantOf(sale, check.sku);
  if (!variant) return [good("raffle_matches", check)];
  const figures = { place: check.place, name: variant.name || variant.sku, units: variant.stock };
  return [good("raffle_matches", check), plain(sale.variants.length > 1 ? "drawn_in_variant" : "drawn_as", figures), resultOf(state)];
}

/** The entry that was checked may have won since. */
function resultOf(state) {
  const entry = state.entry?.id === state.check.entryId ? state.entry : null;
  if (state.check.won || entry?.order_id) return good("drawn_and_won");
  return plain(mayStillWin(entry) && phaseOf(state) !== "ended" ? "drawn_and_waiting" : "drawn_and_lost");
}

function failureOf({ name, stage }) {
  if (["enter", "withdraw"].includes(name) && ["invalid_transition", "too_many_places"].includes(stage)) return bad(`entry_${stage}`);
  if (stage === "unavailable") return bad(`unanswered_${name}`);
  return bad(stage === "unauthenticated" ? "wrong_password" : `refused_${stage}`);
}

function cardOf(state, order) {
  const { command, checkout, now } = state;
  const mayPay = isPayable(order, now);
  const mayCancel = mayPay || (order.status === "paid" && Number(order.amount) === 0);
  const isCommanded = command?.orderId === order.id;
  const stage = mayCancel && isCommanded && command.name !== "address" ? command.stage : null;
  const address = addressOf(state, order, isCommanded && command.name === "address" ? command : null);
  return {
    order,
    status: shownStatusOf(order, now),
    mayPay,
    offersPayment: mayPay && !address.form,
    address,
    mayCancel,
    qrCode: (mayPay && !address.form && checkout?.orderId === order.id && now < Date.parse(checkout.expires_at) && checkout.qr_code) || null,
    isConfirming: stage === "confirm",
    isBusy: stage === "send" || address.isBusy,
    wait: stage === "wait" ? waitOf(command, order, now) : null,
    failure: stage && !["confirm", "send", "wait"].includes(stage) ? failureOf(command) : address.failure,
  };
}

/** The form is open while the address is missing, or while the buyer corrects it. It starts from their latest one. */
function addressOf({ orders }, order, command) {
  const isUnpaid = order.status === "pending_payment";
  const isOpen = lacksAddress(order) || (isUnpaid && command);
  const start = order.address ?? orders.find((each) => each.address)?.address ?? { country: order.currency === "CNY" ? "CN" : "" };
  const prompt = order.address || order.payment_processing ? null : plain(isUnpaid ? "address_before_paying" : "address_after_paying");
  return {
    form: isOpen ? { start, prompt, errors: command?.errors ?? {} } : null,
    mayChange: isUnpaid && Boolean(order.address) && !isOpen,
    isBusy: command?.stage === "send",
    failure: command && command.stage !== "send" ? failureOfAddress(order, command, isOpen) : null,
  };
}

function failureOfAddress(order, command, isOpen) {
  if (command.stage === "unavailable") return failureOf(command);
  if (!isOpen) return bad(order.status === "paid" ? "address_is_final" : "address_is_too_late");
  if (command.stage === "confirm") return null;
  return command.errors ? bad("address_is_wrong") : failureOf(command);
}

function waitOf({ name, until }, order, now) {
  const word = until < Date.parse(order.pay_by) ? `waits_to_${name}` : `outlasts_${name}`;
  return { sentence: plain(word), msLeft: until - now };
}
