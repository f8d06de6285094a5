// Decides what the sale page's main button says. While it can be pressed, it names what a press does. Otherwise it names
// what stands in the way, unless that is only the quantity or a request that is on its way.
import { isForAnother } from "./attempt.js";
import { isRaffle, mayEnter, stageOfDraw, wordForEntering } from "./entries.js";
import { chosenVariant, isBuying, limitReached, mayBuy, mustAskForMore, phaseOf, secondsOfTurn, unitsHeld } from "./facts.js";

export function buttonOf(state) {
  const phase = phaseOf(state);
  if (phase === "ended" || state.isGone) return { word: "state_ended", isEnabled: false, hasPrice: false };
  const mustSignIn = !state.buyer && !state.hasGuests;
  const isEnabled = mustSignIn ? Boolean(phase) : isRaffle(state) ? mayEnter(state) : mayBuy(state);
  const obstacle = phase && !isEnabled && obstacleOf(state, phase);
  return { word: obstacle || (mustSignIn ? "sign_in_to_buy" : actionOf(state)), isEnabled, hasPrice: isEnabled || Boolean(state.attempt) };
}

function actionOf(state) {
  if (isRaffle(state)) return wordForEntering(state);
  if (state.sale?.entry !== "queue") return "buy";
  if (!state.place) return "join";
  return secondsOfTurn(state) && !isForAnother(state.place, state.choice.sku) ? "buy" : "keep_waiting";
}

function obstacleOf(state, phase) {
  if (state.attempt) return progressOf(state);
  if (limitReached(state) || mustAskForMore(state)) return unitsHeld(state) ? "has_ordered" : "at_limit";
  if (isRaffle(state) && state.entry) return standingOf(state);
  if (["scheduled", "paused"].includes(phase)) return state.sale.entry !== "queue" && `state_${phase}`;
  return !isRaffle(state) && (phase === "sold_out" || chosenVariant(state)?.remaining === 0) && "state_sold_out";
}

function progressOf(state) {
  if (state.attempt.step === "solve") return "answer_first";
  if (state.sale.entry !== "queue" || isBuying(state)) return "buying";
  return state.place ? "is_in_room" : "joining";
}

function standingOf(state) {
  if (state.entry.state === "waiting") return "is_on_list";
  return stageOfDraw(state) === "drawn" ? "state_drawn" : "has_entered";
}
