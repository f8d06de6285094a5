// Lists the buyer's orders and entries in all sales.
import { say } from "./dom.js";
import { element } from "./format.js";
import { cardsOf } from "./holdings.js";
import { Overview, showCards } from "./overview.js";

function show(state) {
  const cards = cardsOf(state);
  const hint = state.buyer ? state.isRead && !cards.length && "no_orders" : "orders_need_sign_in";
  const word = state.problem ?? hint;
  showCards(element("orders"), cards, state.now);
  say(element("notice"), word && { word });
  element("earlier").hidden = !state.hasMore;
}

const overview = new Overview({ show, namesEverySale: true });
element("earlier").addEventListener("click", async () => {
  const links = () => [...element("orders").querySelectorAll("a")];
  const before = new Set(links());
  await overview.showMore();
  links().find((link) => !before.has(link))?.focus();
});
