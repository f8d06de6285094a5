// Decides what the front page and "Your orders" show of a buyer's orders and entries in all sales. These are pure
// functions of what overview.js has read: `orders`, `entries`, a map of `sales` by ID, and the server's time `now`.
import { mayStillWin, sentenceOfEntry } from "./entries.js";
import { isPayable, lacksAddress, shownStatusOf, unitsHeld } from "./facts.js";

const isUnpaid = (order) => order.status === "pending_payment";
const ofSale = (saleId, list) => list.filter(({ sale }) => sale === saleId);

/** Returns the IDs of the sales in which the buyer has something to pay or to wait for. */
export function pendingSaleIds({ orders, entries }) {
  return new Set([...orders.filter(isUnpaid), ...entries.filter(mayStillWin)].map(({ sale }) => sale));
}

/** Returns a card for each order, and for each entry that has none. What is to be paid comes first, then what may win. */
export function cardsOf(holdings) {
  const { orders, entries } = holdings;
  const ofEntries = entries.filter((entry) => !entry.order_id).map((entry) => cardOfEntry(holdings, entry));
  const cards = [...orders.map((order) => cardOfOrder(holdings, order)), ...ofEntries.filter(({ sentence }) => sentence)];
  const urgency = (card) => (card.mayPay ? 2 : Number(card.isPending));
  return cards.sort((a, b) => urgency(b) - urgency(a) || Date.parse(b.since) - Date.parse(a.since));
}

function cardOfOrder({ sales, now }, order) {
  const needsAddress = lacksAddress(order);
  const shown = { status: shownStatusOf(order, now), mayPay: isPayable(order, now), needsAddress, isPending: isUnpaid(order) || needsAddress };
  return { key: order.id, saleId: order.sale, sale: sales.get(order.sale), since: order.created_at, order, ...shown };
}

/** A sale that was not read is over, so its entries have lost. */
function cardOfEntry({ orders, sales, now }, entry) {
  const sale = sales.get(entry.sale);
  const sentence = sale ? sentenceOfEntry({ sale, entry, orders: ofSale(entry.sale, orders), now }) : { word: "entry_lost" };
  return { key: entry.id, saleId: entry.sale, sale, since: entry.created_at, entry, sentence, isPending: mayStillWin(entry) };
}

/** Returns the few words that mark a sale in the list as one of the buyer's own, or null. */
export function badgeOf({ orders, entries }, saleId) {
  const held = ofSale(saleId, orders).filter((order) => unitsHeld({ orders: [order] }));
  if (held.length) return { word: held.some(({ source }) => source !== "purchase") ? "has_won" : "has_ordered", tone: "good" };
  const [entry] = ofSale(saleId, entries);
  return mayStillWin(entry) ? { word: entry.state === "entered" ? "has_entered" : "is_on_list" } : null;
}
