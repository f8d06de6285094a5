"""In seeded histories, any link that was ever handed out is tried at any later time.

The stand-ins know what money they took, so they judge, and the audit must agree with them.
"""

import random
from collections import Counter
from datetime import timedelta

import pytest

from orders.audit import audit_sale
from orders.models import Checkout, Order, Payment
from seckill.features.checkouts import closing
from tests.providers import (
    cancel_as_buyer,
    cancel_as_operator,
    let_time_pass,
    run_beat,
    status,
)
from tests.support import ordered

STEPS, AT_ONCE = 150, 3


class History:
    def __init__(self, shop, providers, seed):
        self.shop, self.random, self.sale = shop, random.Random(seed), shop.create_sale(999)
        self.providers = {each.name: each for each in providers}
        self.orders, self.links, self.wrongs = [], [], []

    def run(self):
        weights = {self.open: 12, self.cancel: 3, self.come_back: 1, self.follow_a_link: 2}
        weights |= {self.pay: 3, self.debit: 1, self.hear_from_the_bank: 1, self.misbehave: 3}
        weights |= {self.wait: 3, run_beat: 1}
        for step in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            step()
        self.end()
        return self

    def order(self):
        unpaid = [each for each in self.orders if status(each) == "pending_payment"]
        if len(unpaid) >= AT_ONCE:
            return self.random.choice(unpaid)
        self.orders.append(ordered(self.shop, self.sale, f"b{len(self.orders)}"))
        return self.orders[-1]

    def link(self):
        recent_or_any = self.random.choice([self.links[-4:], self.links])
        return self.random.choice(recent_or_any)

    def open(self):
        order, name = self.order(), self.random.choice(list(self.providers))
        wish = {"provider": name, "device": self.random.choice(["desktop", "mobile"])}
        answer = self.shop.checkout(order["buyer"], order["id"], **wish)
        assert answer.status_code in (200, 409, 503), answer.text
        if answer.is_success:
            self.links.append((order, self.providers[name], answer.json()["url"]))

    def cancel(self):
        answer = self.random.choice([cancel_as_buyer, cancel_as_operator])(self.shop, self.order())
        assert answer.status_code in (200, 409, 503), answer.text

    def come_back(self):
        order = self.order()
        path = f"/api/v1/orders/{order['id']}/checkout/refresh"
        self.shop.post(path, headers=self.shop.as_buyer(order["buyer"])).raise_for_status()

    def follow_a_link(self):
        if self.links:
            _, provider, url = self.link()
            provider.visit(url)

    def pay(self):
        if self.links:
            order, provider, url = self.link()
            self.try_to_pay(order, provider.pay, url)

    def debit(self):
        stripe = self.providers["stripe"]
        for order, _, url in [each for each in self.links if each[1] is stripe][-1:]:
            self.try_to_pay(order, stripe.pay_later, url)

    def try_to_pay(self, order, pay, url):
        was, charges = status(order), self.charges()[order["id"]]
        if pay(url) and (charges or was != "pending_payment"):
            self.wrongs.append("paid twice" if charges else "paid for nothing")

    def hear_from_the_bank(self):
        stripe = self.providers["stripe"]
        for trade in [each for each in stripe.trades.values() if each.status == "processing"]:
            stripe.hear_from_the_bank(trade, is_paid=self.random.random() < 0.5)

    def misbehave(self):
        provider = self.random.choice(list(self.providers.values()))
        provider.status, is_lossy = self.random.choice([0, 0, 500]), self.random.random() < 0.5
        provider.loses_notification = lambda: is_lossy

    def wait(self):
        let_time_pass(self.random.choice([130, 130, 260, 1040]), *self.providers.values())

    def charges(self):
        trades = [trade for each in self.providers.values() for trade in each.trades.values()]
        return Counter(each.order_id for each in trades if each.status in ("paid", "processing"))

    def end(self):
        for provider in self.providers.values():
            provider.status, provider.loses_notification = 0, lambda: False
        self.try_every_link(), self.hear_from_the_bank(), run_beat()
        for _ in range(2 * AT_ONCE):
            self.open()
        for _ in range(AT_ONCE):
            self.cancel()
        self.try_every_link(only="cancelled")
        ordered(self.shop, self.sale, "last")
        let_time_pass(1000, *self.providers.values())
        run_beat(), self.try_every_link()

    def try_every_link(self, only=None):
        for order, provider, url in self.links:
            if only in (None, status(order)):
                self.try_to_pay(order, provider.pay, url)


@pytest.fixture
def history(shop, stripe, alipay, wechat, monkeypatch):
    monkeypatch.setattr(closing, "LEAST_PAUSE", timedelta())  # The machine's speed must not matter.
    return lambda seed: History(shop, [stripe, alipay, wechat], seed).run()


@pytest.mark.parametrize("seed", range(3))
def test_no_order_is_paid_twice_and_no_released_unit_is_paid_for(history, seed):
    ended = history(seed)
    assert (ended.wrongs, audit_sale(ended.sale).broken) == ([], [])
    paid = Order.objects.filter(status="paid").values_list("pk", flat=True)
    assert ended.charges() == Counter(map(str, paid))
    assert not Payment.objects.filter(state="refund_due").exists()
    assert not Checkout.objects.unended().exists()
    assert set(Order.objects.values_list("status", flat=True)) == {"paid", "cancelled", "expired"}
    assert len({provider for _, provider, _ in ended.links}) == 3


def test_a_build_that_takes_a_checkout_for_closed_is_caught(history, monkeypatch):
    monkeypatch.setattr(closing, "start_closing", lambda rows: rows.end(Checkout.State.CLOSED))
    monkeypatch.setattr(
        History, "misbehave", lambda self: None
    )  # The audit must hear of the money.
    ended = history(3)
    assert set(ended.wrongs) == {"paid twice", "paid for nothing"}
    findings = {each.partition(":")[0] for each in audit_sale(ended.sale).broken}
    assert findings == {"paid_twice", "paid_after_release"}
