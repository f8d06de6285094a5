// Writes a view into the sale page.
import { showAccount } from "./account.js";
import { renderAddress } from "./address.js";
import { thisDevice } from "./client.js";
import { childrenFor, say, setText, showPicture } from "./dom.js";
import { isRaffle } from "./entries.js";
import { chosenVariant, hasValidQuantity, mostUnits } from "./facts.js";
import { clock, describeDeadline, describeEntry, describeOrder, element, formatMoney, formatTime, page, words } from "./format.js";
import { viewOf } from "./view.js";

const ORDER_COME_BACK_TO = new URLSearchParams(location.search).get("order"); // A provider's page leads here.
const FIRST_CONTROL = "input[type=radio], label:not([hidden]) #quantity";
const IS_INSIDE_WECHAT = navigator.userAgent.includes("MicroMessenger") && thisDevice() === "mobile";
let shownSale = null;
let shownCaptcha;
let lastSaid = "";

export function render(state) {
  const [view, focused] = [viewOf(state), document.activeElement];
  renderAccount(state, view);
  say(element("message"), view.message);
  say(element("trouble"), view.trouble);
  if (state.sale) renderSale(state, view);
  setText(element("buy-word"), words(view.button.word));
  element("buy").disabled = !view.button.isEnabled || Boolean(page.preview);
  element("more").hidden = !view.mayWantMore;
  element("inside-wechat")?.toggleAttribute("hidden", !IS_INSIDE_WECHAT || view.phase === "ended");
  renderRoom(view);
  renderEntry(state, view);
  say(element("limit-note"), view.limitNote || null);
  renderCaptcha(view.captcha);
  renderOrders(state, view.orders);
  if (focused === element("more") && view.mayChoose) element("purchase").querySelector(FIRST_CONTROL)?.focus();
  keepInView(view.message?.word ?? "", focused);
}

function renderAccount({ buyer, command }, view) {
  showAccount(buyer, !page.preview);
  element("own-orders").hidden = !buyer;
  const form = element("login");
  form.querySelector("button").disabled = command?.stage === "send";
  if (form.hidden !== view.isSigningIn) return;
  form.reset();
  form.hidden = !view.isSigningIn;
  form.elements.username.focus();
}

function renderRoom(view) {
  say(element("missed"), view.missedTurn);
  element("stay").hidden = !view.mustStay;
  element("leave").hidden = !view.mayLeave;
  setText(element("leave-warning"), words(view.leaveQuestion));
  ask(element("leave-question"), view.mayLeave && view.question === "leave");
}

function renderEntry(state, { entry, entryNotes, raffleNote, waitButton, mayWithdraw, question }) {
  element("wait").hidden = !waitButton || Boolean(page.preview);
  const upTo = state.choice.quantity > 1 ? ` · ${words("up_to", state.choice)}` : "";
  if (waitButton) setText(element("wait"), words(waitButton) + upTo);
  say(element("raffle-note"), raffleNote);
  const isNews = entry && element("entry").hidden;
  element("entry").hidden = !entry;
  say(element("entry-state"), entry);
  say(element("entry-notes"), ...entryNotes);
  if (entry) setText(element("entry-terms"), describeEntry(state.entry, state.sale));
  element("withdraw").hidden = !mayWithdraw;
  ask(element("withdraw-question"), mayWithdraw && question === "withdraw");
  if (isNews) element("entry").scrollIntoView({ block: "nearest" });
}

/** Shows or hides a question. The keyboard starts at its safe answer. */
function ask(question, isAsked) {
  const opens = isAsked && question.hidden;
  question.hidden = !isAsked;
  if (opens) question.querySelector(".keep").focus();
}

function renderSale(state, view) {
  const { sale, now, choice } = state;
  if (sale !== shownSale) renderSettings((shownSale = sale));
  const { word: label, until } = view.countdown;
  const msLeft = Date.parse(until) - now;
  element("state").dataset.state = view.shownPhase;
  setText(element("state"), words(`state_${view.shownPhase}`));
  element("timing").hidden = view.phase === "ended" || msLeft <= 0;
  setText(element("countdown-label"), words(label));
  setText(element("countdown"), clock(msLeft));
  setText(element("moment"), formatTime(until));
  setText(element("remaining"), words(view.stock.word, view.stock));
  Object.assign(element("stock"), { max: Math.max(1, view.stock.stock), value: view.stock.remaining });

  const variant = chosenVariant(state);
  const price = formatMoney((variant ?? sale).price, sale.currency);
  const pricesDiffer = !variant && sale.variants.some((each) => each.price !== sale.price);
  setText(element("price"), pricesDiffer ? words("from_price", { price }) : price);
  // On a phone, the price above may have scrolled away, so the button repeats it.
  const isSeveral = choice.quantity > 1 && hasValidQuantity(state);
  const total = isSeveral ? words(isRaffle(state) ? "up_to_times" : "times", { ...choice, price }) : price;
  setText(element("buy-price"), variant && view.button.hasPrice ? total : "");
  element("list-price").hidden = !(Number(sale.list_price) > Number((variant ?? sale).price));

  element("choice").disabled = !view.mayChoose;
  for (const radio of element("variants").querySelectorAll("input")) radio.checked = radio.value === choice.sku;
  const quantity = element("quantity");
  quantity.max = mostUnits(state);
  quantity.parentElement.hidden = sale.per_buyer_limit === 1 && choice.quantity === 1;
  if (Number(quantity.value) !== choice.quantity) quantity.value = choice.quantity;

  renderDraw(state, view);
}

function renderDraw(state, view) {
  const { sale, buyer, check } = state;
  element("draw-is-open").hidden = !view.isRoomsDrawOpen;
  element("draw-for").hidden = !buyer || isRaffle(state);
  element("repeat").hidden = !(isRaffle(state) && sale.seed);
  element("repeat").disabled = check?.problem === "checking";
  element("list").hidden = !check?.listHash;
  setText(element("list-hash"), check?.listHash ?? "");
  element("round").hidden = !check?.beacon;
  if (check?.beacon) {
    element("round-link").href = `https://api.drand.sh/${check.beacon.chain}/public/${Number(check.beacon.round)}`;
    setText(element("signature"), check.beacon.signature);
    element("round-is-late").hidden = check.beacon.round === check.beacon.planned_round;
  }
  setText(element("draw-buyer"), buyer?.id ?? "");
  setText(element("draw-number"), String(check?.number ?? "–"));
  say(element("draw-verdict"), ...view.verdictOnDraw);
}

function renderSettings(sale) {
  document.title = `${sale.name} · ${document.body.dataset.brand}`;
  const texts = {
    name: sale.name,
    description: sale.description,
    "list-price": sale.list_price ? formatMoney(sale.list_price, sale.currency) : "",
    limit: words("limit", sale),
    "seed-hash": sale.seed_hash ?? "",
    seed: sale.seed ?? "–",
  };
  for (const [id, text] of Object.entries(texts)) setText(element(id), text);
  showPicture(document.querySelector(".picture"), sale.picture_url);
  element("presale").hidden = !sale.presale;
  element("draw").hidden = !sale.seed_hash;
  element("no-beacon").hidden = sale.entry !== "raffle" || sale.beacon;

  const variants = sale.variants.length > 1 ? sale.variants : [];
  element("picker").hidden = !variants.length;
  childrenFor(element("variants"), "variant", variants.map(({ sku }) => sku)).forEach((label, index) => {
    const { sku, name, remaining } = variants[index];
    label.querySelector("input").value = sku;
    label.classList.toggle("gone", !remaining);
    setText(label.querySelector("b"), name || sku);
    setText(label.querySelector("small"), remaining ? words("left", { remaining }) : words("state_sold_out"));
  });
}

/** A sound plays only when asked to, since a screen reader would speak over it. */
function renderCaptcha(captcha) {
  if (captcha?.url === shownCaptcha) return;
  shownCaptcha = captcha?.url;
  const form = element("captcha");
  form.hidden = !captcha;
  element("captcha-audio").pause();
  if (!captcha) return;
  element(`captcha-${captcha.kind}`).src = captcha.url;
  for (const part of form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== captcha.kind;
  form.reset();
  (captcha.kind === "audio" ? element("play") : form.elements.answer).focus();
  form.scrollIntoView({ block: "nearest" });
}

function renderOrders({ now, sale }, views) {
  const cards = childrenFor(element("orders"), "order-card", views.map(({ order }) => order.id));
  views.forEach(({ order, status, ...view }, index) => {
    const card = cards[index];
    const part = (name) => card.querySelector(`.${name}`);
    // The page has its final height only once the sale is shown.
    const isNews = sale && !card.dataset.isPlaced && (view.mayCancel || view.address.form || order.id === ORDER_COME_BACK_TO);
    const texts = { "order-id": order.id, ...describeOrder(order, status) };
    Object.assign(card.dataset, { status, isPlaced: sale ? "yes" : "" });
    for (const [name, text] of Object.entries(texts)) setText(part(name), text);
    setText(part("deadline"), view.mayPay && sale ? describeDeadline(order, now) : "");
    part("checkout")?.setAttribute("href", page.checkoutUrl.replaceAll("{order_id}", order.id));
    for (const control of card.querySelectorAll(".checkout, .provider, .sandbox, .where")) control.hidden = !view.offersPayment;
    for (const button of card.querySelectorAll(".not-in-wechat")) button.hidden = button.hidden || IS_INSIDE_WECHAT;
    part("inside-wechat")?.toggleAttribute("hidden", !(IS_INSIDE_WECHAT && view.offersPayment));
    renderAddress(card, order, view.address);
    for (const button of card.querySelectorAll("button")) button.disabled = view.isBusy;
    part("cancel").hidden = !view.mayCancel;
    renderQrCode(part("qr"), view.qrCode);
    renderLapse(part("lapse"), view.wait);
    say(part("failure"), view.failure);
    ask(part("question"), view.isConfirming);
    if (!isNews) return;
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "nearest" });
  });
}

function renderLapse(panel, wait) {
  const isNews = wait && panel.hidden;
  panel.hidden = !wait;
  say(panel.querySelector(".lapse-reason"), wait?.sentence);
  setText(panel.querySelector(".lapse-time"), wait ? words("link_lapses_in", { time: clock(wait.msLeft) }) : "");
  if (isNews) panel.scrollIntoView({ block: "center" });
}

function renderQrCode(figure, image) {
  const isNews = image && figure.hidden;
  figure.hidden = !image;
  if (!isNews) return;
  figure.querySelector("img").src = image;
  figure.scrollIntoView({ block: "nearest" });
}

/** The keyboard's place must not vanish with a control, and news must not arrive out of sight. */
function keepInView(said, focused) {
  if (focused.matches(":disabled, [hidden], [hidden] *") && [focused, document.body].includes(document.activeElement)) {
    (focused.closest(".order, #entry:not([hidden])") ?? element("message")).focus({ preventScroll: true });
  }
  const isAboutChoice = ["refused_no_choice", "variant_gone", "bad_quantity"].includes(said);
  if (said && said !== lastSaid) element(isAboutChoice ? "purchase" : "message").scrollIntoView({ block: "nearest" });
  lastSaid = said;
}
