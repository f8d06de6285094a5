// Derives the requests that the sale page needs from its state, so that no timer can outlive its reason. Requests go by
// named channels, and each channel has only one open at a time.
import { requestOf } from "./attempt.js";
import { isRaffle, mayStillWin } from "./entries.js";
import { chosenVariant, isLeavingToRenew, isOfAnEarlierSlot, isShort, markOf, mustRenew, phaseOf, standingRefusal, timetableOf } from "./facts.js";

const SALE_EVERY_MS = 2000;
const NEW_SLOT_MS = 200;
const ORDERS_SOON_MS = 4000;
const ORDERS_SETTLED_MS = 10_000;
const ORDERS_UNLIKELY_MS = 30_000;
const MAY_HAVE_AN_ORDER = ["unanswered", "idempotency_key_reused", "limit_reached"];

/** Returns each request that is due, paired with its channel. */
export function dueCalls(state) {
  if (isLeavingToRenew(state)) return [];
  const hasNoToken = mustRenew(state) && state.buyer.endsAt <= state.now;
  const channels = hasNoToken ? { sale: CHANNELS.sale, signIn: CHANNELS.signIn } : CHANNELS;
  const wanted = Object.entries(channels).map(([channel, next]) => [channel, next(state), state.calls[channel]]);
  // The distance is absolute, because the estimate of the server's time may step back.
  const isDue = ([, next, last]) => next && (!last || (!last.isOpen && Math.abs(state.now - last.sentAt) >= next.afterMs));
  return wanted.filter(isDue).map(([channel, { request }]) => [channel, request]);
}

const CHANNELS = {
  sale(state) {
    const request = { method: "GET", path: `/api/v1/sales/${state.saleId}`, anonymous: true };
    // A slot may begin as the last one ends, and only the server knows what it has of each variant.
    const isUrgent = isOfAnEarlierSlot(state) && phaseOf(state) !== "ended" && !state.isGone && !state.calls.sale?.hasFailed;
    const afterMs = isUrgent ? NEW_SLOT_MS : SALE_EVERY_MS * (0.75 + (state.calls.sale?.jitter ?? 0) / 2);
    return (state.isVisible || state.attempt) && { request, afterMs };
  },

  signIn: (state) => mustRenew(state) && { request: { method: "GET", path: "/sign-in-status", anonymous: true }, afterMs: ORDERS_SOON_MS },

  orders(state) {
    const request = { method: "GET", path: `/api/v1/orders?sale=${state.saleId}` };
    return state.buyer && (state.isVisible || state.attempt) && { request, afterMs: ordersEveryMs(state) };
  },

  /** A buyer who comes back may have paid, and the provider's notification may be lost. */
  refresh({ hasCheckouts, isVisible, orders, refreshed }) {
    const order = orders?.find(({ id, status }) => status === "pending_payment" && !refreshed.includes(id));
    if (!(hasCheckouts && isVisible && order)) return null;
    return { request: { method: "POST", path: `/api/v1/orders/${order.id}/checkout/refresh`, orderId: order.id }, afterMs: 500 };
  },

  /** Looks for a place that was taken elsewhere, or earlier. Peeking buys nothing, and uses up no turn. */
  place(state) {
    const { sale, place, attempt, orders, command } = state;
    if (sale?.entry !== "queue" || phaseOf(state) === "ended" || !state.isVisible) return null;
    if (attempt || command?.stage === "send" || !(place || orders?.length === 0)) return null;
    const request = { method: "GET", path: `/api/v1/sales/${state.saleId}/queue?peek=true` };
    if (state.calls.place?.hasFailed) return { request, afterMs: ORDERS_SOON_MS };
    if (!place) return !state.calls.place?.sentAt && { request, afterMs: 0 };
    return { request, afterMs: place.timetable === timetableOf(state) ? 1000 * place.poll_after_seconds : 1000 };
  },

  attempt(state) {
    const { attempt, buyer, sale, place } = state;
    if (!attempt || !buyer || !sale) return null;
    // A hidden page that could not buy by itself must leave the turn for when its buyer is back.
    const isPeeking = !state.isVisible && isShort(state) && chosenVariant(state).remaining > 0;
    const request = requestOf({ ...attempt, key: keyOf(state), isPeeking });
    const isOutdated = attempt.step === "wait" && !attempt.failures && place?.timetable !== timetableOf(state);
    return request && { request, afterMs: isOutdated ? Math.min(attempt.waitMs, 500) : attempt.waitMs };
  },

  entry(state) {
    const { sale, entry, buyer, calls } = state;
    if (!buyer || !state.isVisible || state.command?.stage === "send") return null;
    if (!(entry || isRaffle(state) || sale?.waiting_list)) return null;
    const isAboutToChange = entry?.state === "entered" ? sale.draw_state === "drawn" : entry?.position <= 3;
    const isUrgent = calls.entry?.hasFailed || (mayStillWin(entry) && isAboutToChange);
    const afterMs = isUrgent ? ORDERS_SOON_MS : entry?.state === "waiting" ? ORDERS_SETTLED_MS : ORDERS_UNLIKELY_MS;
    return { request: { method: "GET", path: `/api/v1/sales/${state.saleId}/entry` }, afterMs };
  },

  command({ command, saleId }) {
    if (command?.stage !== "send") return null;
    const request = {
      signIn: { method: "POST", path: "/api/v1/sessions", body: command.login ?? {} },
      leave: { method: "DELETE", path: `/api/v1/sales/${saleId}/queue` },
      enter: { method: "PUT", path: `/api/v1/sales/${saleId}/entry`, body: command.wish },
      withdraw: { method: "DELETE", path: `/api/v1/sales/${saleId}/entry` },
      cancel: { method: "POST", path: `/api/v1/orders/${command.orderId}/cancel` },
      checkout: { method: "POST", path: `/api/v1/orders/${command.orderId}/checkout`, body: command.wish },
      address: { method: "PUT", path: `/api/v1/orders/${command.orderId}/address`, body: command.wish },
      pay: { method: "POST", path: `/api/v1/sandbox/orders/${command.orderId}/pay` },
    }[command.name];
    return { request, afterMs: 0 };
  },
};

function ordersEveryMs(state) {
  const { orders, place, attempt, calls } = state;
  const isExpected = attempt?.isUnsure || MAY_HAVE_AN_ORDER.includes(standingRefusal(state)?.code);
  const isNext = place?.position && place.ahead === 0; // Another device may be buying.
  const isPending = orders?.some((order) => order.status === "pending_payment");
  if (isExpected || isNext || isPending || calls.orders?.hasFailed) return ORDERS_SOON_MS;
  return orders?.length ? ORDERS_SETTLED_MS : ORDERS_UNLIKELY_MS;
}

/**
 * Makes an idempotency key that is the same in every tab and on every device, until the buyer has seen a new order. So
 * the server takes all their tries for one purchase. The hash keeps buyers apart in the sold-out filter.
 */
function keyOf(state) {
  const hash = [...state.buyer.id].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619) >>> 0, 1);
  return `page-${hash}-${state.attempt.mark ?? markOf(state)}-${state.spentKeys}`;
}
