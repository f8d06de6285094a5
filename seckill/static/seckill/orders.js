// The buyer's orders in this sale, each with its deadline and its buttons.
import { clock, element, page, say, setText, words } from "./page.js";

export class OrderList {
  #cards = new Map();

  constructor(client, onError) {
    Object.assign(this, { client, onError });
  }

  get #orders() {
    return [...this.#cards.values()].map(({ order }) => order);
  }

  get awaitingPayment() {
    return this.#orders.some((order) => order.status === "pending_payment");
  }

  get unitsHeld() {
    const live = this.#orders.filter((order) => ["pending_payment", "paid"].includes(order.status));
    return live.reduce((units, order) => units + order.quantity, 0);
  }

  async refresh() {
    for (const order of (await this.client.orders(page.saleId)).reverse()) this.show(order);
  }

  show(order) {
    const known = this.#cards.get(order.id);
    const isPending = order.status === "pending_payment";
    if (known && Date.parse(order.updated_at) < Date.parse(known.order.updated_at)) return known.card; // Old news.
    const card = known?.card ?? this.#newCard(order);
    this.#cards.set(order.id, { order, card });
    card.dataset.status = order.status;
    const refund = order.refund_due ? ` ${words("refund_due")}` : "";
    setText(card.querySelector(".status"), words(order.status) + refund);
    for (const part of card.querySelectorAll(".while-pending")) part.hidden = !isPending;
    card.querySelector(".cancel").hidden = !(isPending || (order.status === "paid" && Number(order.amount) === 0));
    return card;
  }

  tick() {
    for (const { order, card } of this.#cards.values()) {
      const time = clock(Date.parse(order.pay_by) - this.client.now());
      setText(card.querySelector(".deadline"), words("pay_within", { time }));
    }
  }

  #newCard(order) {
    const card = element("order-card").content.firstElementChild.cloneNode(true);
    card.querySelector(".order-id").textContent = order.id;
    card.querySelector(".total").textContent = [order.sku, words("total", order)].filter(Boolean).join(" · ");
    card.querySelector(".checkout")?.setAttribute("href", page.checkoutUrl.replaceAll("{order_id}", order.id));
    this.#onClick(card.querySelector(".cancel"), () => this.client.cancel(order.id));
    this.#onClick(card.querySelector(".sandbox"), () =>
      this.client.request("POST", `/api/v1/sandbox/orders/${order.id}/pay`),
    );
    element("orders").prepend(card);
    return card;
  }

  #onClick(button, action) {
    button?.addEventListener("click", async () => {
      button.disabled = true;
      try {
        this.show(await action()).focus();
        say("");
      } catch (error) {
        this.onError(error);
      }
      button.disabled = false;
    });
  }
}
