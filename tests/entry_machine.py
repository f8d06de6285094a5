"""The state machine's sale with a waiting list, or as a raffle, beside a model of its entries."""

import uuid
from typing import NamedTuple

from inventory.models import Variant
from orders.models import Entry, Order
from seckill.features.raffles.draw import draw_raffles
from seckill.features.raffles.jobs import make_offers
from seckill.features.raffles.reading import find_own_entries
from tests import support
from tests.entries import make_due, sweep_thoroughly
from tests.state_machine import IN_STEP, LIMIT, History, Win
from tests.support import code

REFUSALS = ("invalid_transition", "limit_reached", "too_many_places")


class Waiter(NamedTuple):
    id: str
    buyer: str
    sku: str
    quantity: int


class WaitingListHistory(History):
    may_be_offered = True

    def __init__(self, *arguments, **terms):
        super().__init__(*arguments, **terms or {"waiting_list": True})
        self.line = []  # The entries of all variants wait here, in the order of their ranks.
        self.were_full = set()  # These waiters had reached their limit before this step.

    def weights(self):
        return super().weights() | {self.enter: 12, self.withdraw: 1, self.offer: 7, self.expire: 4}

    def step(self):
        before = {each.sku: self.left(each.sku) for each in self.line}
        was_in_step = self.redis == IN_STEP
        super().step()
        if was_in_step and self.redis == IN_STEP and not self.log[-1].startswith("offer"):
            assert all(self.left(sku) <= units for sku, units in before.items()), "It went on sale."

    def finish(self):
        for each in list(self.line):
            self.withdraw(each.buyer)
        self.recover()
        make_offers()
        assert not any(map(self.kept, self.stock))
        super().finish()

    def recover(self):
        sweep_thoroughly()
        super().recover()

    def enter(self):
        buyer, sku = self.dice.choice("abcvwxyz"), self.dice.choice(list(self.stock))
        wish = Waiter("", buyer, sku, self.dice.choice([1, 1, 2]))
        response = self.dice.choice(self.gates).entry(
            "PUT", self.sale, buyer, sku=sku, quantity=wish.quantity
        )
        self.log[-1] += f" {wish[1:]}: {code(response)}"
        assert code(response) in (200, *REFUSALS) or self.redis != IN_STEP
        if response.json().get("state") in ("entered", "waiting"):
            self._note(wish._replace(id=response.json()["id"]), response.json()["state"])

    def withdraw(self, buyer=None):
        buyer = buyer or self.dice.choice("abcvwxyz")
        answer = code(self.gates[0].entry("DELETE", self.sale, buyer))
        assert answer == 204 or buyer not in [each.buyer for each in self.line]
        self.line = [each for each in self.line if each.buyer != buyer]
        return answer

    def offer(self):
        free = {sku: self.left(sku) + self.kept(sku) for sku in self.stock}
        allowed = {each: LIMIT - self.held(each.buyer) for each in self.line}
        was_in_step, done = self.redis == IN_STEP, self._run(make_offers)
        rows = {str(row.public_id): row for row in Entry.objects.filter(sale=self.sale)}
        numbers, shares = list(self.stock), {}
        for each in sorted(self.line, key=lambda each: rows[each.id].order_id or 0):
            if rows[each.id].state == "won":
                order = Order.objects.get(pk=rows[each.id].order_id)
                assert (order.buyer, order.variant) == (each.buyer, numbers.index(each.sku))
                shares[each] = order.quantity
                win = Win(
                    str(order.pk), each.buyer, order.idempotency_key, order.quantity, each.sku
                )
                win.status, win.is_bought = "pending_payment", False
                self.wins.append(win)
        for each in list(self.line):
            state = rows[each.id].state
            if was_in_step and self.may_be_offered:
                share = min(each.quantity, free[each.sku], allowed[each])
                if state == "won":
                    assert shares[each] == share, each
                elif state == "lost":
                    assert self.max_holds or not allowed[each], each
                else:
                    assert not (done and free[each.sku]), each
                    free[each.sku] = 0  # Nobody behind it may have won.
            assert self.may_be_offered or state == "waiting"
            free[each.sku] -= shares.get(each, 0)
            if state != "waiting":
                self.line.remove(each)
        if done and was_in_step and self.may_be_offered:
            assert not any(map(self.kept, self.stock))

    def kept(self, sku):
        return Variant.objects.get(sale=self.sale, sku=sku).kept

    def is_waited_for(self, sku):
        return Variant.objects.get(sale=self.sale, sku=sku).has_waiters

    def check(self):
        super().check()
        lost = Entry.objects.filter(sale=self.sale, state="lost").values_list(
            "public_id", flat=True
        )
        for each in [each for each in self.line if uuid.UUID(each.id) in lost]:
            is_full = each.buyer in self.were_full or self.held(each.buyer) >= LIMIT
            assert self.max_holds or is_full, "It lost within its limit."
            self.line.remove(each)
        self.were_full = {each.buyer for each in self.line if self.held(each.buyer) >= LIMIT}
        stored = find_own_entries([(self.sale, each.buyer) for each in self.line])
        for index, (each, found) in enumerate(zip(self.line, stored, strict=True)):
            position = sum(other.sku == each.sku for other in self.line[: index + 1])
            assert (found.public_id, found.sku, found.quantity) == (
                each.id,
                each.sku,
                each.quantity,
            )
            assert found.position == (position if self.may_be_offered else None)

    def _note(self, waiter, state):
        if waiter not in self.line:
            self.line = [*(each for each in self.line if each.buyer != waiter.buyer), waiter]


class RaffleHistory(WaitingListHistory):
    may_be_offered = False

    def __init__(self, *arguments):
        super().__init__(*arguments, entry="raffle", draw_at=support.later(hours=1).isoformat())
        self.in_the_draw = {}

    def weights(self):
        is_due = len(self.log) > 12 and not self.may_be_offered
        return super().weights() | {self.buy: 1, self.draw: 20 if is_due else 0}

    def finish(self):
        self.recover()
        while not self.may_be_offered:
            self.draw()
        self.put_away()

    def buy(self):
        answer = self._ask("a", f"key-{len(self.log)}", 1, "A")
        assert answer in ("forbidden", "sold_out") or (
            answer == "unavailable" and self.redis != IN_STEP
        )

    def withdraw(self, buyer=None):
        buyer = buyer or self.dice.choice("abcvwxyz")
        if super().withdraw(buyer) == 204:
            self.in_the_draw.pop(buyer, None)

    def draw(self):
        if support.sale_row(self.sale).draw_state == "open":
            make_due(self.sale)
        done = self._run(draw_raffles)
        self.may_be_offered = support.sale_row(self.sale).draw_state == "drawn"
        assert self.may_be_offered or not done
        drawn = Entry.objects.filter(sale=self.sale, rank__lte=0, state="waiting").order_by("rank")
        self.line = [self.in_the_draw.pop(entry.buyer) for entry in drawn] + self.line
        assert not (self.may_be_offered and self.in_the_draw)

    def _note(self, waiter, state):
        if state == "entered":
            self.in_the_draw[waiter.buyer] = waiter
        else:
            super()._note(waiter, state)
