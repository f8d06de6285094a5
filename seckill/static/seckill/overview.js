// Keeps a buyer's orders and entries in all sales current, and shows them as cards, for the front page and "Your orders".
// It asks for nothing while nobody is signed in, or while the page is hidden.
import { followAccount, showAccount } from "./account.js";
import { SeckillClient } from "./client.js";
import { childrenFor, say, setText } from "./dom.js";
import { describeAddress, describeDeadline, describeEntry, describeOrder, formatTime, page, words } from "./format.js";
import { pendingSaleIds } from "./holdings.js";

const READ_EVERY_MS = 15_000;
const TRIES = 3;
const SALES_IN_A_PAGE = 100;
const NOTHING = { orders: [], entries: [], sales: new Map(), hasMore: false, isRead: false, problem: null };

export class Overview {
  #state = NOTHING;
  #client = new SeckillClient();
  #pages = 1;
  #openRead = null;
  #settledSales = new Map(); // The buyer waits for nothing in these sales, so each is read only once.
  #show;
  #namesEverySale;

  /** Calls `show(state)` at each change, and each second. Pending sales are read, and with `namesEverySale` those of all entries. */
  constructor({ show, namesEverySale }) {
    [this.#show, this.#namesEverySale] = [show, namesEverySale];
    followAccount((buyer, isTokenBad) => {
      [this.#client, this.#pages, this.#openRead] = [new SeckillClient({ token: buyer?.token }), 1, null];
      this.#state = { ...NOTHING, buyer, problem: isTokenBad ? "refused_bad_token" : null };
      this.showAgain();
      this.#refresh();
    });
    setInterval(() => this.showAgain(), 1000);
    setInterval(() => this.#refresh(), READ_EVERY_MS);
    document.addEventListener("visibilitychange", () => this.#refresh());
  }

  showAgain() {
    this.#show({ ...this.#state, now: Number.isFinite(this.#client.now()) ? this.#client.now() : Date.now() });
  }

  async showMore() {
    [this.#pages, this.#openRead] = [this.#pages + 1, null];
    await this.#refresh();
  }

  async #refresh() {
    const { buyer, problem } = this.#state;
    if (!buyer || problem === "refused_unauthenticated" || document.hidden || this.#openRead) return;
    const read = (this.#openRead = this.#read(this.#client));
    const found = await read.catch(({ code }) => ({ problem: code === "unauthenticated" ? `refused_${code}` : "orders_out_of_touch" }));
    if (read !== this.#openRead) return; // The buyer has changed meanwhile, or has asked for more.
    [this.#state, this.#openRead] = [{ ...this.#state, ...found }, null];
    if (found.problem === "refused_unauthenticated") showAccount(null, page.signInUrl);
    this.showAgain();
  }

  /** The orders are read after the entries, so that the order of an entry that has won is among them. */
  async #read(client) {
    const entries = await readPages(client, "/api/v1/entries", this.#pages);
    const orders = await readPages(client, "/api/v1/orders", this.#pages);
    const found = { entries: entries.results, orders: orders.results, hasMore: Boolean(entries.next || orders.next) };
    return { ...found, sales: await this.#readSales(client, found), isRead: true, problem: null };
  }

  /** A pending sale is read by its own route, which can bear a crowd and gives the server's time. */
  async #readSales(client, found) {
    const [pending, settled] = [pendingSaleIds(found), this.#settledSales];
    for (const id of pending) settled.delete(id);
    const named = new Set(this.#namesEverySale ? found.entries.filter((entry) => !entry.order_id).map(({ sale }) => sale) : []);
    const unread = [...named].filter((id) => !pending.has(id) && !settled.has(id));
    while (unread.length) {
      const ids = unread.splice(0, SALES_IN_A_PAGE);
      const { results } = await client.request("GET", `/api/v1/sales?ids=${ids}`, { anonymous: true, tries: TRIES });
      // The list has no archived sales.
      for (const id of ids) settled.set(id, results.find((sale) => sale.id === id) ?? (await readSale(client, id)));
    }
    const current = await Promise.all([...pending].map(async (id) => [id, await readSale(client, id)]));
    return new Map([...settled, ...current]);
  }
}

async function readSale(client, id) {
  try {
    return await client.request("GET", `/api/v1/sales/${id}`, { anonymous: true, tries: TRIES });
  } catch (error) {
    if (error.code === "not_found") return undefined;
    throw error;
  }
}

async function readPages(client, path, pages) {
  const found = { results: [], next: null };
  do {
    const { results, next } = await client.request("GET", path + (found.next ? new URL(found.next).search : ""), { tries: TRIES });
    Object.assign(found, { results: [...found.results, ...results], next });
  } while (found.next && --pages);
  return found;
}

/** Each card leads to its sale's page, where an order gets its address, and is paid or cancelled. */
export function showCards(list, cards, now) {
  childrenFor(list, "own-card", cards.map(({ key }) => key)).forEach((panel, index) => {
    const { saleId, sale, since, order, status, mayPay, needsAddress, entry, sentence } = cards[index];
    const part = (selector) => panel.querySelector(selector);
    const described = order && describeOrder(order, status);
    setText(part("a"), order?.name || sale?.name || words("sale_number", { sale: saleId }));
    part("a").href = `/sales/${saleId}/${order ? `?order=${order.id}` : ""}`;
    say(part(".source"), order && order.source !== "purchase" && { word: `from_${order.source}`, tone: mayPay ? "good" : "plain" });
    setText(part(".total"), order ? described.total : describeEntry(entry, sale));
    if (order) setText(part(".status"), described.status);
    else say(part(".status"), sentence);
    setText(part(".deadline"), mayPay ? describeDeadline(order, now) : "");
    setText(part(".address"), order ? describeAddress(order) : "");
    childrenFor(part(".address-editor"), "address-link", needsAddress ? [order.id] : []).forEach((link) => (link.href = part("a").href));
    Object.assign(part(".pay"), { href: part("a").href, hidden: !mayPay || needsAddress });
    setText(part(".since"), formatTime(since));
    setText(part(".order-id"), order?.id ?? "");
    part(".order-id").parentElement.hidden = !order;
    panel.dataset.status = status ?? entry.state;
  });
}
