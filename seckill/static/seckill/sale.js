// Runs the sale page. Clicks, answers and the clock become events, which state.js turns into a new state. This module
// then shows that state, and sends the requests that it needs.
import { buyerNamedBy, signInUrl } from "./account.js";
import { dueCalls } from "./calls.js";
import { SeckillClient, thisDevice } from "./client.js";
import { checkDraw, checkRaffle } from "./draw.js";
import { isRaffle } from "./entries.js";
import { isSignInUp, markOf, mustRenew } from "./facts.js";
import { element, page, replaceBrokenPictures } from "./format.js";
import { render } from "./render.js";
import { forAllTabs, forThisTab, keepToken, keptToken } from "./session.js";
import { initialState, transition } from "./state.js";

const TICK_MS = 100;
const TAB_SLOT = `seckill:page:${page.saleId}`;
const NEWS_SLOT = "seckill:news";
const CHOICE_SLOT = "seckill:choice";
const client = new SeckillClient();
let current = initialState(page);
let lastCallId = 0;
let drawChecked = "";
let choiceHeard = forAllTabs.getItem(CHOICE_SLOT);

function apply(event) {
  current = transition(current, { ...event, now: Number.isFinite(client.now()) ? client.now() : Date.now() });
}

function identify(token) {
  const buyer = buyerNamedBy(token);
  apply({ type: "identified", buyer, isTokenBad: Boolean(token && !buyer) });
}

/** The server hears of a choice only with a press, and never of its quantity. So the tabs of a waiting room tell each other. */
function tellChoice() {
  if (current.sale?.entry !== "queue") return;
  choiceHeard = JSON.stringify({ saleId: page.saleId, choice: current.choice, at: Date.now() });
  forAllTabs.setItem(CHOICE_SLOT, choiceHeard);
}

function hearChoice() {
  const told = forAllTabs.getItem(CHOICE_SLOT);
  if (!told || told === choiceHeard) return;
  const { saleId, choice } = JSON.parse((choiceHeard = told));
  if (saleId === page.saleId) apply({ type: "choseInAnotherTab", choice });
}

function dispatch(event) {
  // The token is read before every event, so that no tab, however long it slept, acts for an earlier buyer.
  const token = keptToken();
  if (token !== client.token) identify(token);
  hearChoice();
  const before = current;
  apply(event);
  if (["chose", "bought"].includes(event.type)) tellChoice();
  client.token = current.buyer?.token ?? null;
  if (client.token !== token) keepToken(client.token);
  // The other tabs hear of any change to the storage.
  if (before.orders && newsOf(before) !== newsOf(current)) forAllTabs.setItem(NEWS_SLOT, Math.random());
  if (mustRenew(current) && isSignInUp(current)) {
    apply({ type: "leftToRenew" });
    location.replace(signInUrl());
  }
  for (const [channel, request] of dueCalls(current)) send(channel, request);
  const opened = current.checkout !== before.checkout && current.checkout;
  if (opened && !opened.qr_code) leaveFor(opened.url);
  checkDrawOnce();
  render(current);
}

/** WeChat Pay refuses a visit that does not name the shop. Nothing else that the page loads is told of it. */
function leaveFor(href) {
  Object.assign(document.createElement("a"), { href, referrerPolicy: "origin" }).click();
}

const newsOf = (state) => [markOf(state), state.orders?.map(({ status }) => status), Boolean(state.place), state.entry?.id].join();

async function send(channel, request) {
  const id = ++lastCallId;
  apply({ type: "sent", channel, id, request });
  const answer = await client.send(request);
  dispatch({ type: "answered", channel, id, answer: { ...answer, buyer: buyerNamedBy(answer.body?.token) } });
}

/** A browser offers its hash functions only over HTTPS, and on this device. */
async function checkDrawOnce() {
  const facts = { seed: current.sale?.seed, seedHash: current.sale?.seed_hash, buyerId: current.buyer?.id };
  const name = JSON.stringify(facts);
  if (name === drawChecked || isRaffle(current)) return;
  drawChecked = name;
  const check = facts.seed && crypto.subtle && (await checkDraw(facts));
  if (check && name === drawChecked) dispatch({ type: "checkedDraw", check });
}

/** A raffle's list may be long, so it is fetched only when the buyer asks. */
async function repeatRaffle() {
  const own = current.entry;
  const show = (check) => dispatch({ type: "checkedDraw", check: { ...check, entryId: own?.id } });
  if (!crypto.subtle) return show({ problem: "cannot_check" });
  const read = (query) => client.request("GET", `/api/v1/sales/${page.saleId}/draw${query}`, { anonymous: true, tries: 5 });
  show({ problem: "checking" });
  const { seed_hash: seedHash, draw_at: drawAt, beacon: hasBeacon } = current.sale;
  const checked = checkRaffle(read, { seedHash, drawAt, hasBeacon, own });
  show(await checked.catch((error) => ({ problem: error.code ? "list_unread" : "draw_differs" })));
}

const command = (name, stage, more) => dispatch({ type: "commanded", command: { name, stage, ...more } });

function signIn() {
  if (page.signInUrl) location.assign(signInUrl());
  else command("signIn", page.hasGuests ? "send" : "confirm");
}

function playCaptcha() {
  const sound = element("captcha-audio");
  sound.currentTime = 0;
  sound.play().catch(() => {}); // The promise is rejected when another captcha interrupts this one.
}

const asBuyer = (type) => (current.buyer || page.hasGuests ? dispatch({ type }) : signIn());

const CLICKS = {
  "#sign-in": signIn,
  "#sign-out": () => dispatch({ type: "identified", buyer: null }),
  "#more": () => dispatch({ type: "wantedMore" }),
  "#leave": () => command("leave", "confirm"),
  "#yes-leave": () => command("leave", "send"),
  "#wait": () => asBuyer("entered"),
  "#withdraw": () => command("withdraw", "confirm"),
  "#yes-withdraw": () => command("withdraw", "send"),
  "#repeat": repeatRaffle,
  "#play": playCaptcha,
  ".another": (_, { kind }) => dispatch({ type: "skippedCaptcha", kind }),
  ".provider": (orderId, { provider }) => command("checkout", "send", { orderId, wish: { provider, device: thisDevice() } }),
  ".sandbox": (orderId) => command("pay", "send", { orderId }),
  ".cancel": (orderId) => command("cancel", "confirm", { orderId }),
  ".change-address": (orderId) => command("address", "confirm", { orderId }),
  ".keep, .keep-address": () => dispatch({ type: "commanded", command: null }),
  ".give-up": (orderId) => command("cancel", "send", { orderId }),
};

const SUBMITS = {
  purchase: () => asBuyer(isRaffle(current) ? "entered" : "bought"),
  captcha: ({ answer }) => dispatch({ type: "solved", answer }),
  login: (login) => command("signIn", "send", { login }),
  address: (wish, orderId) => command("address", "send", { orderId, wish }),
};

function listen() {
  addEventListener("click", ({ target }) => {
    const selector = Object.keys(CLICKS).find((each) => target.matches(each));
    CLICKS[selector]?.(target.closest(".order")?.dataset.key, target.dataset);
  });
  document.querySelector("main").addEventListener("submit", (event) => {
    event.preventDefault();
    const form = event.target;
    SUBMITS[form.dataset.submits ?? form.id](Object.fromEntries(new FormData(form)), form.dataset.key);
  });
  element("choice").addEventListener("input", () => {
    const sku = element("variants").querySelector(":checked")?.value;
    dispatch({ type: "chose", choice: { sku, quantity: Number(element("quantity").value) } });
  });
  const wake = () => dispatch({ type: document.hidden ? "slept" : "woke" });
  for (const name of ["visibilitychange", "pageshow", "online", "focus", "storage"]) addEventListener(name, wake);
  // Only this tab's own reload, or its renewal of a token, carries a purchase on. Any other visit needs a new click.
  addEventListener("pagehide", () => {
    const { attempt, choice, spentKeys, renewal, buyer } = current;
    forThisTab.setItem(TAB_SLOT, JSON.stringify({ attempt, choice, spentKeys, renewal, buyerId: buyer?.id, leftAt: Date.now() }));
  });
  setInterval(() => dispatch({ type: "tick" }), TICK_MS);
}

function start() {
  const saved = JSON.parse(forThisTab.getItem(TAB_SLOT));
  forThisTab.removeItem(TAB_SLOT);
  identify(keptToken());
  if (saved) apply({ type: "reloaded", ...saved, awayMs: Date.now() - saved.leftAt });
  listen();
  dispatch({ type: "tick" });
}

replaceBrokenPictures();
if (page.preview) render({ ...current, sale: page.preview, now: Date.parse(page.preview.server_time) });
else start();
