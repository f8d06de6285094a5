// Keeps the console of a sale or a campaign current by asking for its figures every second. When a sale itself has
// changed, it fetches the page again, so that the layout is written only once, in the server's template.
import { drawChart } from "./chart.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 8000;
const REPORT_EVERY_MS = 10_000; // The report is renewed rarely, because it reads every order.
const element = (id) => document.getElementById(id);
const root = element("console");
const time = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: root.dataset.zone });
const chartOptions = { clock: (second) => time.format(second * 1000), emptyText: root.dataset.empty };
let renewAfter = 0;

const get = (url) => fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });

function show(live) {
  for (const tile of root.querySelectorAll("[data-figure]")) {
    tile.textContent = live.figures[tile.dataset.figure]?.toLocaleString() ?? "–";
  }
  for (const item of root.querySelectorAll("li[data-series]")) {
    item.dataset.total = live.totals[item.dataset.series].toLocaleString();
  }
  element("state").textContent = live.state;
  setText(element("warnings"), live.warnings.join("\n"));
  showVerdict(live.verdict, live.holds);
  for (const figure of root.querySelectorAll("figure")) drawChart(figure, live.traffic, chartOptions);
}

// A screen reader announces every write, even of the same text.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

function showVerdict(text, isGood) {
  setText(element("verdict"), text);
  element("verdict").classList.toggle("holds", isGood);
}

/** Takes the header, the buttons and the rest from a fresh copy of the page. What is being typed stays. */
async function renewPage() {
  const fresh = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
  const focusedId = document.activeElement.id;
  for (const part of document.querySelectorAll("[data-follows]")) {
    const typed = [...part.querySelectorAll("input[id], select[id]")];
    part.replaceWith(fresh.getElementById(part.id).cloneNode(true));
    for (const { id, value } of typed) if (element(id)) element(id).value = value;
  }
  element(focusedId)?.focus();
  root.dataset.version = fresh.getElementById("console").dataset.version;
  renewAfter = element("report").children.length ? Date.now() + REPORT_EVERY_MS : 0;
}

async function refresh() {
  const response = await get(root.dataset.url);
  element("signed-out").hidden = !response.redirected;
  element("verdict").hidden = response.redirected;
  if (response.redirected) return;
  if (response.status === 404) return showVerdict(root.dataset.gone, false);
  const live = await response.json();
  const isRevised = parseInt(live.version) !== parseInt(root.dataset.version);
  if (isRevised || (live.version !== root.dataset.version && Date.now() >= renewAfter)) await renewPage();
  show(live);
}

async function poll() {
  if (!document.hidden) await refresh().catch(() => showVerdict(root.dataset.offline, false));
  setTimeout(poll, POLL_MS);
}

root.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else event.submitter.disabled = true;
});
poll();
