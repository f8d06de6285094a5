"""One model judges lists, lists behind a room, and raffles: whoever waited longest is served."""

import itertools
import random

import pytest

from orders.models import Entry, Order
from seckill.features.raffles import ranks
from seckill.features.raffles.jobs import make_offers
from seckill.features.raffles.reading import find_own_entries
from tests import support
from tests.entries import draw, enter, raffle
from tests.support import assert_sound, code

BUYERS, SKUS, LIMIT, STEPS = "abcdefghijkl", "ML", 3, 90


class Line:
    """Every unit is given to an entry or taken away again, so the sale is always sold out."""

    def __init__(self, shop, kind, seed):
        self.shop, self.kind, self.dice = shop, kind, random.Random(seed)
        self.clock = itertools.count()
        self.waiting = {}  # Each waiter has the time since which they wait, a SKU and a quantity.
        self.places, self.orders, self.sent, self.were_drawn = {}, [], [], set()
        stock, terms = dict.fromkeys(SKUS, 0), {"per_buyer_limit": LIMIT}
        if kind == "raffle":
            self.sale = raffle(shop, stock, **terms)
            self.draw()
        else:
            entry = "queue" if kind == "room" else "open"
            self.sale = shop.create_sale(stock, entry=entry, waiting_list=True, **terms)

    def draw(self):
        wishes = {buyer: self.wish() for buyer in BUYERS[:6]}
        for buyer, (sku, quantity) in wishes.items():
            enter(self.shop, self.sale, buyer, sku=sku, quantity=quantity)
        draw(self.sale)
        for buyer in Entry.objects.order_by("rank").values_list("buyer", flat=True):
            self.waiting[buyer] = next(self.clock), *wishes[buyer]
        self.were_drawn = set(wishes)

    def run(self):
        weights = {self.enter: 8, self.repeat: 3, self.withdraw: 1, self.restock: 3, self.cancel: 1}
        weights |= {self.move_the_end: 1, self.join_the_room: 3 * (self.kind == "room")}
        for step in self.dice.choices(list(weights), list(weights.values()), k=STEPS):
            step()
            self.check()
        self.end()

    def wish(self):
        return self.dice.choice(SKUS), self.dice.choice([1, 1, 2, 3])

    def allowance(self, buyer):
        return LIMIT - sum(units for its, _, units, live in self.orders if its == buyer and live)

    def send(self, key, method, buyer, body):
        headers = self.shop.as_buyer(buyer) | {"Idempotency-Key": key}
        path = f"/api/v1/sales/{self.sale}/entry"
        return self.shop.request(method, path, json=body, headers=headers)

    def join_the_room(self):
        buyer = self.dice.choice(BUYERS)
        support.place(self.shop, self.sale, buyer)
        self.places.setdefault(buyer, next(self.clock))

    def enter(self):
        buyer, (sku, quantity), now = self.dice.choice(BUYERS), self.wish(), next(self.clock)
        request = str(now), "PUT", buyer, {"sku": sku, "quantity": quantity}
        answer, before = self.send(*request), self.waiting.get(buyer, (0, "", 0))
        has_won = any(each[0] == buyer for each in self.orders)
        if has_won and self.kind == "raffle":
            assert answer.json().get("state") != "waiting"
        elif before[1:] == (sku, quantity):
            assert code(answer) == 200
        elif quantity > self.allowance(buyer):
            assert code(answer) in ("limit_reached", 200)
            assert answer.json().get("state") != "waiting"
        elif buyer in self.were_drawn and before[1] == sku:
            assert code(answer) == "invalid_transition"
        elif code(answer) != "too_many_places":
            since = now if has_won else self.places.get(buyer, now)
            self.waiting[buyer] = since, sku, quantity
            self.were_drawn.discard(buyer)
        if answer.is_success:
            self.sent.append(request)

    def withdraw(self):
        if self.waiting:
            buyer = self.dice.choice(sorted(self.waiting))
            self.sent.append((str(next(self.clock)), "DELETE", buyer, None))
            assert code(self.send(*self.sent[-1])) == 204
            del self.waiting[buyer]
            self.were_drawn.discard(buyer)

    def repeat(self):
        if self.sent:
            assert self.send(*self.dice.choice(self.sent)).status_code in (200, 204, 404)

    def line(self, sku):
        theirs = [(since, buyer) for buyer, (since, its, _) in self.waiting.items() if its == sku]
        return [buyer for _, buyer in sorted(theirs)]

    def change_stock(self, sku, delta):
        change = {"delta": delta, "sku": sku, "reason": "-"}
        self.shop.operate("POST", f"sales/{self.sale}/stock", change).raise_for_status()

    def restock(self):
        sku, units = self.wish()
        self.change_stock(sku, units)
        self.serve(sku, units)

    def cancel(self):
        """Each order is paid at once, so it is a refund that brings its units back."""
        if live := [each for each in self.orders if each[3]]:
            buyer, sku, units, order_id = order = self.dice.choice(live)
            refund = {"reason": "-", "restock": True}
            self.shop.operate("POST", f"orders/{order_id}/refund", refund).raise_for_status()
            self.orders[self.orders.index(order)] = buyer, sku, units, None
            self.serve(sku, units)

    def serve(self, sku, units):
        make_offers()
        for buyer in self.line(sku):
            if not units:
                return
            share = min(self.waiting.pop(buyer)[2], units, self.allowance(buyer))
            order = Order.objects.get(buyer=buyer, status="pending_payment")
            assert (order.sku, order.quantity) == (sku, share)
            self.shop.pay(self.shop.order(buyer, order.pk).json()).raise_for_status()
            self.orders.append((buyer, sku, share, order.pk))
            units -= share
        if units:
            self.change_stock(sku, -units)

    def move_the_end(self, hours=None):
        ends_at = support.later(hours=self.dice.choice([2, 3]) if hours is None else hours)
        return code(self.shop.operate("PATCH", f"sales/{self.sale}", {"ends_at": f"{ends_at}"}))

    def check(self):
        assert Order.objects.count() == len(self.orders)
        found = find_own_entries([(self.sale, buyer) for buyer in BUYERS])
        positions = {each.buyer: each.position for each in found if each and each.position}
        lines = (enumerate(self.line(sku), 1) for sku in SKUS)
        assert positions == {buyer: position for line in lines for position, buyer in line}

    def end(self):
        assert self.move_the_end(0) == 200
        assert self.move_the_end(1) == ("invalid_request" if self.waiting else 200)
        self.change_stock("M", 1), self.change_stock("L", 1), make_offers()
        self.waiting = {}
        self.check()
        assert len(self.orders) > 3
        assert_sound(self.sale)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["list", "room", "raffle"])
def test_whoever_waited_longest_is_served(shop, kind, seed):
    Line(shop, kind, seed).run()


def test_a_build_that_ranks_a_room_by_arrival_is_caught(shop, monkeypatch):
    start = ranks.Ranks.__init__

    def without_places(self, sale, buyers):
        start(self, sale, [])

    monkeypatch.setattr(ranks.Ranks, "__init__", without_places)
    with pytest.raises(AssertionError):
        Line(shop, "room", 0).run()
