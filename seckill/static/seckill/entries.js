// Says what a buyer may do in a raffle or on a waiting list, and how their entry stands. Like facts.js, it only reads
// the sale page's state.
import { chosenVariant, hasValidQuantity, isBuying, limitReached, mustAskForMore, phaseOf } from "./facts.js";

const WORDS_OF_THE_DRAW = { open: "entry_entered", awaiting_beacon: "entry_awaits_beacon" };
const STATES_OF_A_RAFFLE = { open: "entering", closed: "drawing", awaiting_beacon: "drawing" };

/** A raffle that is open is not "on sale" until it has been drawn. */
export const shownPhaseOf = (state) => (phaseOf(state) === "open" && STATES_OF_A_RAFFLE[state.sale.draw_state]) || phaseOf(state);
export const isRaffle = ({ sale }) => sale?.entry === "raffle";
export const mayStillWin = (entry) => ["entered", "waiting"].includes(entry?.state);

export function mayEnter(state) {
  const { sale, entry, choice, command } = state;
  const phase = phaseOf(state);
  if (!["open", "sold_out"].includes(phase) || state.isGone || command?.stage === "send" || isBuying(state)) return false;
  if (limitReached(state) || mustAskForMore(state) || !hasValidQuantity(state)) return false;
  const variant = chosenVariant(state);
  if (mayStillWin(entry) && variant?.sku === entry.sku && choice.quantity === entry.quantity) return false;
  if (isRaffle(state)) return !entry || (entry.state === "entered" && sale.draw_state === "open");
  return Boolean(sale.waiting_list) && (variant ?? sale).remaining < choice.quantity;
}

export function mayWithdraw(state) {
  const { sale, entry, command } = state;
  if (!mayStillWin(entry) || phaseOf(state) === "ended" || command?.stage === "send") return false;
  return entry.state === "waiting" || sale.draw_state === "open";
}

export function wordForEntering(state) {
  const { sale, entry } = state;
  if (isRaffle(state) && sale.draw_state === "open") return entry ? "change_entry" : "enter_raffle";
  if (isRaffle(state)) return entry ? "has_entered" : "join_list";
  return mayStillWin(entry) ? "wait_for_this" : "join_list";
}

/** Returns the word for the entry's state, or null if its order says all. */
export function wordForEntry(state) {
  const { sale, entry, orders } = state;
  if (!entry || !sale) return null;
  if (entry.state === "won") return orders?.some(({ id }) => id === entry.order_id) ? null : "entry_won";
  if (entry.state === "lapsed") return "entry_lapsed";
  if (entry.state === "lost" || phaseOf(state) === "ended") return "entry_lost";
  if (entry.state === "entered") return WORDS_OF_THE_DRAW[sale.draw_state] ?? "entry_being_drawn";
  return entry.position ? "entry_waiting" : "entry_behind_the_draw";
}
