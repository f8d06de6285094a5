// Runs a campaign's page. It keeps the programme current, and writes what tabs.js makes of it into the page.
import { followAccount } from "../../../../static/seckill/account.js";
import { SeckillClient } from "../../../../static/seckill/client.js";
import { childrenFor, say, setText, showPicture } from "../../../../static/seckill/dom.js";
import { clock, element, formatMoney, locale, page, replaceBrokenPictures, words } from "../../../../static/seckill/format.js";
import { cardsOf, firstChoiceOf, tabsOf } from "./tabs.js";

const READ_EVERY_MS = 4000;
const TICK_MS = 100;
const COUNTDOWNS = { scheduled: ["starts_in", "startsAt"], running: ["slot_ends_in", "endsAt"], ended: ["state_ended"] };
const hour = new Intl.DateTimeFormat(locale, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });

// Nothing here is a buyer's own, so the browser may ask by the ETag, and an unchanged programme is not sent again.
const client = new SeckillClient({ fetch: (url, options) => fetch(url, { ...options, cache: "no-cache" }) });
const read = (path) => client.send({ method: "GET", path: `/api/v1/${path}`, anonymous: true });
let programme = null;
let chosenStart = null; // Until the buyer chooses a tab, the page moves on with the slots.
let shownStart = null;
let shownSecond = null;
let isReading = false;

async function refresh() {
  if (document.hidden || isReading) return;
  isReading = true;
  const { body, code } = await read(`campaigns/${page.campaignId}`);
  // A programme may be some seconds old. A sale's own route has the clock that opens the slots.
  const timed = body?.sales.length && (await read(`sales/${body.sales[0].id}`));
  isReading = false;
  programme = code === "not_found" ? null : (body ?? programme);
  const trouble = code === "not_found" ? "campaign_gone" : (code || timed.code) && "out_of_touch";
  say(element("trouble"), trouble && { word: trouble, tone: "bad" });
  render();
}

const serverTime = () => (Number.isFinite(client.now()) ? client.now() : Date.now());

function render() {
  const now = serverTime();
  const tabs = programme ? tabsOf(programme, now) : [];
  const shown = tabs.find(({ startsAt }) => startsAt === chosenStart) ?? firstChoiceOf(tabs);
  shownSecond = Math.floor(now / 1000);
  renderTabs(tabs, shown, now);
  element("slot").hidden = !shown;
  if (!shown) return;
  document.title = `${programme.name} · ${document.body.dataset.brand}`;
  setText(element("name"), programme.name);
  setText(element("limit"), programme.per_buyer_limit ? words("campaign_limit", programme) : "");
  renderCountdown(shown, now);
  const cards = cardsOf(programme, shown, now);
  const items = childrenFor(element("cards"), "card", cards.map(({ sale }) => String(sale.id)));
  items.forEach((item, index) => renderCard(item, cards[index]));
}

function renderTabs(tabs, shown, now) {
  const list = element("tabs");
  childrenFor(list, "tab", tabs.map(({ startsAt }) => String(startsAt))).forEach((button, index) => {
    const { startsAt, stage } = tabs[index];
    const isShown = tabs[index] === shown;
    Object.assign(button, { id: `tab-${startsAt}`, tabIndex: isShown ? 0 : -1 });
    button.setAttribute("aria-selected", isShown);
    button.dataset.stage = stage;
    setText(button.querySelector("b"), hour.format(startsAt));
    setText(button.querySelector("small"), describeStage(stage, startsAt, now));
  });
  if (!shown || shown.startsAt === shownStart) return;
  const button = element(`tab-${(shownStart = shown.startsAt)}`);
  element("slot").setAttribute("aria-labelledby", button.id);
  list.scrollLeft = button.offsetLeft - (list.clientWidth - button.clientWidth) / 2;
}

function describeStage(stage, startsAt, now) {
  const date = new Date(startsAt).toDateString() === new Date(now).toDateString() ? "" : day.format(startsAt);
  if (stage === "scheduled") return date || words("state_scheduled");
  return [date, words(stage === "running" ? "tab_running" : "state_ended")].filter(Boolean).join(" · ");
}

function renderCountdown(tab, now) {
  const [label, until] = COUNTDOWNS[tab.stage];
  setText(element("countdown-label"), words(label));
  const parts = until ? clock(tab[until] - now).split(/(\d+)/).filter(Boolean) : [];
  childrenFor(element("clock"), "clock-part", Object.keys(parts)).forEach((part, index) => {
    setText(part, parts[index]);
    part.classList.toggle("digits", /\d/.test(parts[index]));
  });
}

function renderCard(item, card) {
  const facts = JSON.stringify(card);
  if (item.shownFacts === facts) return; // Formatting 200 cards each second would slow a phone down.
  item.shownFacts = facts;
  const { sale, state, action } = card;
  const part = (selector) => item.querySelector(selector);
  const [price, address] = [formatMoney(sale.price, sale.currency), `/sales/${sale.id}/`];
  item.dataset.state = part(".state").dataset.state = state;
  showPicture(part(".picture"), sale.picture_url);
  setText(part(".state"), words(`state_${state}`));
  part(".presale").hidden = !sale.presale;
  setText(part("h2 a"), sale.name);
  part("h2 a").href = address;
  setText(part(".price"), sale.prices_differ ? words("from_price", { price }) : price);
  setText(part("s"), Number(sale.list_price) > Number(sale.price) ? formatMoney(sale.list_price, sale.currency) : "");
  setText(part(".left"), describeStock(card));
  part(".track").hidden = sale.entry === "raffle" || state === "ended";
  part(".track div").style.width = `${Math.ceil((100 * sale.remaining) / Math.max(1, sale.stock))}%`;
  setText(part(".button"), words(action));
  part(".button").href = action === "remind" ? `${sale.id}-${Math.floor(Date.parse(sale.starts_at) / 1000)}.ics` : address;
  part(".button").dataset.action = action;
  part(".button").setAttribute("aria-label", `${words(action)}: ${sale.name}`);
}

function describeStock({ sale, state }) {
  const drawAt = Date.parse(sale.draw_at);
  if (state === "entering") return words("draw_at", { time: `${day.format(drawAt)} ${hour.format(drawAt)}` });
  if (state === "scheduled") return words("units", sale);
  return state === "ended" || sale.entry === "raffle" ? "" : words("left", sale);
}

function choose(button) {
  if (!button) return;
  chosenStart = Number(button.dataset.key);
  render();
  button.focus();
  if (element("slot").getBoundingClientRect().top < 0) element("slot").scrollIntoView();
}

element("tabs").addEventListener("click", ({ target }) => choose(target.closest("button")));
element("tabs").addEventListener("keydown", (event) => {
  const buttons = [...element("tabs").children];
  const [index, step] = [buttons.indexOf(event.target), document.dir === "rtl" ? -1 : 1];
  const next = { ArrowRight: index + step, ArrowLeft: index - step, Home: 0, End: -1 }[event.key];
  if (next === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  choose(buttons[(next + buttons.length) % buttons.length]);
});
followAccount(() => {});
replaceBrokenPictures();
document.addEventListener("visibilitychange", refresh);
setInterval(refresh, READ_EVERY_MS);
setInterval(() => Math.floor(serverTime() / 1000) === shownSecond || render(), TICK_MS);
refresh();
