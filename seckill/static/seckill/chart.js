// Draws the console's traffic as stacked bars, one for each second. Plain SVG spares the page a library.
const MIN_SECONDS = 60;
const MARGIN = { left: 48, top: 12, right: 6, bottom: 20 };

function add(svg, name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  svg.append(element);
}

/** `rows` are `{second, [series]: count}`. The figure's legend names the series to draw. */
export function drawChart(figure, rows, { clock, emptyText }) {
  const svg = figure.querySelector("svg");
  const names = [...figure.querySelectorAll("li")].map((item) => item.dataset.series);
  const sum = (numbers) => numbers.reduce((total, number) => total + (number ?? 0), 0);
  const { width, height } = svg.getBoundingClientRect();
  svg.replaceChildren();
  if (!rows.length) {
    add(svg, "text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, emptyText);
    return;
  }
  const last = rows.at(-1).second;
  const first = Math.min(rows[0].second, last - MIN_SECONDS + 1);
  const peak = Math.max(2, ...rows.map((row) => sum(names.map((name) => row[name]))));
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(peak)) - 1);
  const top = Math.ceil(peak / step) * step;
  const bar = (width - MARGIN.left - MARGIN.right) / (last - first + 1);
  const y = (count) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - count / top);

  for (const count of [0, top / 2, top]) {
    add(svg, "line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(count), y2: y(count) });
    const at = { x: MARGIN.left - 6, y: y(count) + 4, "text-anchor": "end" };
    add(svg, "text", at, count.toLocaleString());
  }
  add(svg, "text", { x: MARGIN.left, y: height - 4 }, clock(first));
  add(svg, "text", { x: width - MARGIN.right, y: height - 4, "text-anchor": "end" }, clock(last));
  for (const row of rows) {
    let below = 0;
    for (const name of names.filter((name) => row[name])) {
      const [upper, lower] = [y(below + row[name]), y(below)];
      const x = MARGIN.left + (row.second - first) * bar;
      add(svg, "rect", { x, y: upper, width: bar * 0.85, height: lower - upper, "data-series": name });
      below += row[name];
    }
  }
}
