import { drawChart } from "./chart.js";

const POLL_MS = 1000;
const root = document.getElementById("console");
const verdict = document.getElementById("verdict");
const named = [...root.querySelectorAll("[data-series]")].map((item) => item.dataset.series);
const time = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: root.dataset.zone });
const chartOptions = { clock: (second) => time.format(second * 1000), emptyText: root.dataset.empty };

function withOther({ second, ...counts }) {
  const unnamed = Object.keys(counts).filter((outcome) => !named.includes(outcome));
  return { second, ...counts, other: unnamed.reduce((sum, outcome) => sum + counts[outcome], 0) };
}

function show(live) {
  for (const tile of root.querySelectorAll("[data-figure]")) {
    tile.textContent = live.figures[tile.dataset.figure]?.toLocaleString() ?? "–";
  }
  document.getElementById("state").textContent = live.state;
  setText(document.getElementById("warnings"), live.warnings.join("\n"));
  showVerdict(live.verdict, live.holds);
  const rows = live.traffic.map(withOther);
  for (const figure of root.querySelectorAll("figure")) drawChart(figure, rows, chartOptions);
}

// A screen reader announces every write, even of the same text.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function showVerdict(text, holds) {
  setText(verdict, text);
  verdict.classList.toggle("holds", holds);
}

async function poll() {
  try {
    if (!document.hidden) show(await (await fetch(root.dataset.url)).json());
  } catch {
    showVerdict(root.dataset.offline, false);
  }
  setTimeout(poll, POLL_MS);
}

root.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else event.submitter.disabled = true;
});
poll();
