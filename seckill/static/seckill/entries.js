// Says what a buyer may do in a raffle or on a waiting list, and how their entry stands. Like facts.js, it only reads
// the sale page's state.
import { chosenVariant, hasValidQuantity, isBuying, limitReached, mustAskForMore, phaseOf, unitsHeld, variantOf } from "./facts.js";

const WORDS_BEFORE_THE_DRAW = { open: "entry_entered", postponed: "entry_postponed", awaiting_beacon: "entry_awaits_beacon" };
const GOOD_NEWS = ["entry_entered", "entry_waiting", "entry_won"];

export const isRaffle = ({ sale }) => sale?.entry === "raffle";
export const mayStillWin = (entry) => ["entered", "waiting"].includes(entry?.state);
const isUnderWay = (state) => ["open", "sold_out"].includes(phaseOf(state));

/**
 * Returns a raffle's `draw_state` at this moment, or "postponed" or "called_off". It is null in any other sale, and
 * after an end that only the clock has told of, since the draw may have come first.
 */
export function stageOfDraw(state) {
  const { sale, now } = state;
  if (!isRaffle(state)) return null;
  if (sale.draw_state === "drawn") return "drawn";
  if (phaseOf(state) === "ended") return sale.state === "ended" ? "called_off" : null;
  if (sale.draw_state !== "open" || now < Date.parse(sale.draw_at)) return sale.draw_state;
  return sale.paused ? "postponed" : "closed";
}

/** A raffle is never "on sale", since only entries get its units. */
export function shownPhaseOf(state) {
  const [phase, stage] = [phaseOf(state), stageOfDraw(state)];
  if (!stage || !isUnderWay(state)) return phase;
  if (stage === "drawn") return "drawn";
  return stage === "open" ? "entering" : "drawing";
}

/** Tells whether none is left of what the buyer has chosen, and units that come back go to a waiting list. */
export function isLeftToTheList(state) {
  const { sale } = state;
  if (!sale.waiting_list || isRaffle(state)) return false;
  return phaseOf(state) === "sold_out" || (chosenVariant(state) ?? sale).remaining === 0;
}

export function waitsForChoice(state) {
  return mayStillWin(state.entry) && chosenVariant(state)?.sku === state.entry.sku;
}

export function mayEnter(state) {
  const { entry, choice, command } = state;
  if (!isUnderWay(state) || state.isGone || command?.stage === "send" || isBuying(state)) return false;
  if (limitReached(state) || mustAskForMore(state) || !hasValidQuantity(state)) return false;
  if (waitsForChoice(state) && choice.quantity === entry.quantity) return false;
  if (!isRaffle(state)) return isLeftToTheList(state);
  // An entry that was drawn gives up its place only for another variant.
  if (entry?.state === "waiting") return !waitsForChoice(state);
  return !entry || (entry.state === "entered" && stageOfDraw(state) === "open");
}

export function mayWithdraw(state) {
  const { entry, command } = state;
  if (!mayStillWin(entry) || phaseOf(state) === "ended" || command?.stage === "send") return false;
  return entry.state === "waiting" || ["open", "postponed"].includes(stageOfDraw(state));
}

export function wordForEntering(state) {
  const { sale, entry } = state;
  if (stageOfDraw(state) === "open") return entry ? "change_entry" : "enter_raffle";
  if (!mayStillWin(entry)) return "join_list";
  // Behind a waiting room, a changed entry keeps its buyer's place.
  return isRaffle(state) || sale.entry === "queue" ? "change_entry" : "wait_for_this";
}

/** Returns the sentence about the buyer's entry, or null if their orders say all. */
export function sentenceOfEntry(state) {
  const word = state.entry && state.sale && wordForEntry(state);
  return word ? { word, tone: GOOD_NEWS.includes(word) ? "good" : "plain", position: state.entry.position } : null;
}

/** Returns the words for what else a buyer should know while their entry can still win. */
export function notesOnEntry(state, { mustStay }) {
  const { sale, entry } = state;
  if (!sentenceOfEntry(state) || !mayStillWin(entry) || phaseOf(state) === "ended") return [];
  const mayChange = stageOfDraw(state) === "drawn" && entry.state === "waiting" && sale.variants.length > 1 && isUnderWay(state);
  const notes = [!mustStay && "entry_need_not_stay", sale.entry === "queue" && "entry_may_move_back", mayChange && "entry_may_change"];
  return notes.filter(Boolean);
}

function wordForEntry(state) {
  const { entry, orders } = state;
  if (entry.state === "won") return orders?.some(({ id }) => id === entry.order_id) ? null : "entry_won";
  if (!mayStillWin(entry) || phaseOf(state) === "ended") return wordAfterTheEnd(state);
  if (isEndedByAnOrder(state)) return null;
  if (entry.state === "entered") return WORDS_BEFORE_THE_DRAW[stageOfDraw(state)] ?? "entry_being_drawn";
  if (!entry.position) return "entry_behind_the_draw";
  if (!isRaffle(state)) return "entry_waiting";
  // A winner's entry waits too, from the draw until its order is made.
  if (!variantOf(state.sale, entry.sku)?.remaining) return "entry_waiting_after_draw";
  return isUnderWay(state) ? "entry_being_served" : "entry_served_later";
}

/** The order that an entry won, or that used up its buyer's limit, may be read before the entry is read again. */
function isEndedByAnOrder(state) {
  const later = (state.orders ?? []).filter((order) => Date.parse(order.created_at) > Date.parse(state.entry.created_at));
  return later.some((order) => order.source !== "purchase" || limitReached(state));
}

function wordAfterTheEnd(state) {
  const { entry } = state;
  if (entry.state === "lost" && phaseOf(state) !== "ended" && limitReached(state)) return "entry_at_limit";
  if (unitsHeld(state) || isBuying(state)) return null;
  if (entry.state === "lapsed") return "entry_lapsed";
  if (!isRaffle(state)) return "entry_lost";
  return { drawn: "entry_lost_the_draw", called_off: "raffle_called_off" }[stageOfDraw(state)];
}
