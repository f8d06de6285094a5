import { SeckillClient } from "./client.js";
import { OrderList } from "./orders.js";
import { ask, clock, element, page, say, setText, words } from "./page.js";
import { keepToken, keptToken } from "./session.js";

const POLL_MS = 2000;
const client = new SeckillClient({ token: keptToken() });
const orders = new OrderList(client, explain);
let sale = null;
let buying = false;

function explain(error) {
  if (error.code === "unauthenticated") keepToken((client.token = null));
  say(words(`refused_${error.code}`), { bad: true });
}

/** Opens and ends on the second, between two polls. */
function stateNow() {
  if (client.now() >= Date.parse(sale.ends_at)) return "ended";
  const opened = sale.state === "scheduled" && client.now() >= Date.parse(sale.starts_at);
  return opened ? "open" : sale.state;
}

function render() {
  if (!sale) return;
  const state = stateNow();
  const [label, until] = state === "scheduled" ? ["starts_in", sale.starts_at] : ["ends_in", sale.ends_at];
  element("state").dataset.state = state;
  setText(element("state"), words(`state_${state}`));
  setText(element("countdown-label"), state === "ended" ? "" : words(label));
  setText(element("countdown"), state === "ended" ? "" : clock(Date.parse(until) - client.now()));
  setText(element("remaining"), words("remaining", sale));
  setText(element("price"), `${sale.price} ${sale.currency}`);
  Object.assign(element("stock"), { max: Math.max(1, sale.stock), value: sale.remaining });
  const mayTry = state === "open" || (sale.entry === "queue" && state !== "ended");
  element("buy").disabled = buying || !mayTry;
  element("purchase").hidden = orders.unitsHeld >= sale.per_buyer_limit;
  orders.tick();
}

function showProgress(step, place) {
  if (step !== "waiting") return say(words(step));
  if (place.position === null) return say(words("waiting_for_draw"));
  const time = clock(place.estimated_wait_seconds * 1000);
  say(words(place.state === "sold_out" ? "waiting_sold_out" : "waiting", { ...place, time }));
}

async function solveCaptcha(image, wasWrong) {
  element("captcha-image").src = image;
  say(wasWrong ? words("refused_captcha_failed") : "", { bad: wasWrong });
  return (await ask(element("captcha"))).answer;
}

async function signIn() {
  while (!client.token) {
    const body = page.demo ? {} : await ask(element("sign-in"));
    try {
      const session = await client.request("POST", "/api/v1/sessions", { body, tries: 1 });
      keepToken((client.token = session.token));
    } catch (error) {
      if (page.demo || error.code !== "unauthenticated") throw error;
      say(words("wrong_password"), { bad: true });
    }
  }
}

async function buy(quantity, sku) {
  if (buying) return;
  buying = true;
  render();
  try {
    await signIn();
    const order = await client.buy(sale, { quantity, sku, onProgress: showProgress, solveCaptcha });
    orders.show(order).focus();
    say(words("won"));
  } catch (error) {
    explain(error);
    if (client.token) await orders.refresh().catch(() => {});
  }
  buying = false;
  render();
}

async function poll(isFirst = false) {
  try {
    if (isFirst || !document.hidden) {
      sale = await client.sale(page.saleId);
      if (client.token && (isFirst || orders.awaitingPayment)) await orders.refresh();
    }
  } catch (error) {
    explain(error);
  }
  render();
  if (isFirst && sale && client.token && client.unfinished(sale.id)) buy(client.unfinished(sale.id));
  setTimeout(poll, POLL_MS * (0.75 + Math.random() / 2), isFirst && !sale);
}

element("purchase").addEventListener("submit", (event) => {
  event.preventDefault();
  buy(Number(element("quantity")?.value ?? 1), element("sku")?.value);
});
setInterval(render, 100);
poll(true);
