// Puts the list of sales into the reader's format, and keeps it current by fetching the page again.
import { formatMoney, formatTime, replaceBrokenPictures } from "./format.js";
import "./session.js";

const REFRESH_MS = 15_000;
let served = document.querySelector("main").innerHTML;

function localise() {
  for (const time of document.querySelectorAll("time")) time.textContent = formatTime(time.dateTime);
  for (const price of document.querySelectorAll("data")) price.textContent = formatMoney(price.value, price.dataset.currency);
}

async function refresh() {
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (!response?.ok) return;
  const main = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (main.innerHTML === served) return;
  served = main.innerHTML;
  document.querySelector("main").replaceWith(main);
  localise();
}

localise();
replaceBrokenPictures();
setInterval(refresh, REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
