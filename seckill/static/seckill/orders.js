// Lists the buyer's orders in all sales. Each leads to its sale's page, where it can be paid or cancelled.
import { followAccount } from "./account.js";
import { SeckillClient } from "./client.js";
import { describeOrder, element, setText, words } from "./format.js";

let client;
let nextQuery = "";

function say(word) {
  setText(element("notice"), word ? words(word) : "");
}

async function showMore() {
  const asking = client;
  element("earlier").hidden = true;
  try {
    const { results, next } = await asking.request("GET", `/api/v1/orders${nextQuery}`, { tries: 3 });
    const sales = results.length ? (await asking.sales({ ids: [...new Set(results.map(({ sale }) => sale))] })).results : [];
    if (asking !== client) return; // The buyer has changed meanwhile.
    const cards = results.map((order) => cardOf(order, sales.find(({ id }) => id === order.sale)));
    element("orders").append(...cards);
    if (nextQuery) cards[0]?.querySelector("a").focus();
    nextQuery = next && new URL(next).search;
    element("earlier").hidden = !next;
    say(element("orders").children.length ? null : "no_orders");
  } catch ({ code }) {
    if (asking !== client) return;
    element("earlier").hidden = code === "unauthenticated";
    say(code === "unauthenticated" ? "refused_unauthenticated" : "orders_out_of_touch");
  }
}

/** An archived sale is in no list, so it is named by its number. */
function cardOf(order, sale) {
  const card = element("order-card").content.firstElementChild.cloneNode(true);
  const { total, status } = describeOrder(order, order.status, sale);
  const texts = { a: sale?.name ?? words("sale_number", order), ".total": total, ".status": status, ".order-id": order.id };
  for (const [part, text] of Object.entries(texts)) setText(card.querySelector(part), text);
  card.querySelector("a").href = `/sales/${order.sale}/?order=${order.id}`;
  card.dataset.status = order.status;
  return card;
}

element("earlier").addEventListener("click", showMore);
followAccount((buyer, isTokenBad) => {
  [client, nextQuery] = [new SeckillClient({ token: buyer?.token }), ""];
  element("orders").replaceChildren();
  element("earlier").hidden = true;
  say(buyer ? null : isTokenBad ? "refused_bad_token" : "orders_need_sign_in");
  if (buyer) showMore();
});
