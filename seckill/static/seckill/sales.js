// Puts the list of sales into the reader's format, and keeps it current by fetching the page again. The page is the same
// for every reader, so what a buyer has to pay or to wait for is added here.
import { say } from "./dom.js";
import { element, formatMoney, formatTime, replaceBrokenPictures, words } from "./format.js";
import { badgeOf, cardsOf } from "./holdings.js";
import { Overview, showCards } from "./overview.js";

const REFRESH_MS = 15_000;
let served = document.querySelector("main").innerHTML;

function localise() {
  for (const time of document.querySelectorAll("time")) time.textContent = formatTime(time.dateTime);
  for (const data of document.querySelectorAll("data")) {
    const price = formatMoney(data.value, data.dataset.currency);
    data.textContent = data.dataset.word ? words(data.dataset.word, { price }) : price;
  }
}

function show(state) {
  element("own-orders").hidden = !state.buyer;
  say(element("notice"), state.problem && { word: state.problem, tone: "bad" });
  showCards(element("pending"), cardsOf(state).filter(({ isPending }) => isPending), state.now);
  for (const card of document.querySelectorAll("[data-sale]")) {
    const badge = badgeOf(state, Number(card.dataset.sale));
    say(card.querySelector(".own"), badge);
    // "Sold out" would read as bad news to one who has a unit.
    card.querySelector("[data-state=sold_out], [data-state=drawn]")?.toggleAttribute("hidden", badge?.tone === "good");
  }
}

async function refresh() {
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (!response?.ok) return;
  const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (main.innerHTML === served) return;
  served = main.innerHTML;
  const focusedLink = document.activeElement.closest("main a")?.href;
  document.querySelector("main").replaceWith(main);
  localise();
  overview.showAgain();
  [...main.querySelectorAll("a")].find(({ href }) => href === focusedLink)?.focus({ preventScroll: true });
}

const overview = new Overview({ show, namesEverySale: false });
localise();
replaceBrokenPictures();
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
