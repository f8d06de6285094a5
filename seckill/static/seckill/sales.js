// Puts the list of sales into the reader's format, and keeps it current by fetching the page again.
import { followAccount } from "./account.js";
import { element, formatMoney, formatTime, replaceBrokenPictures, setText, words } from "./format.js";

const REFRESH_MS = 15_000;
let served = document.querySelector("main").innerHTML;

function localise() {
  for (const time of document.querySelectorAll("time")) time.textContent = formatTime(time.dateTime);
  for (const data of document.querySelectorAll("data")) {
    const price = formatMoney(data.value, data.dataset.currency);
    data.textContent = data.dataset.word ? words(data.dataset.word, { price }) : price;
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
  [...main.querySelectorAll("a")].find(({ href }) => href === focusedLink)?.focus({ preventScroll: true });
}

followAccount((buyer, isTokenBad) => {
  element("own-orders").hidden = !buyer;
  setText(element("notice"), isTokenBad ? words("refused_bad_token") : "");
});
localise();
replaceBrokenPictures();
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
