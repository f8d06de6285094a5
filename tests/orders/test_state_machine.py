"""Any sequence of steps on the real stores matches a simple model, and passes the audit."""

import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from inventory.live import reserve
from orders.models import Order
from orders.payments.apply import apply_waiting_payments
from tests import support
from tests.support import code

LIMIT = 2
picks = st.integers(0, 99)
numbers = itertools.count()


def test_the_life_cycle(shop_with, monkeypatch):
    monkeypatch.setattr(reserve, "LEASE_MS", -1)  # Returned units need not wait, so nor do we.
    shop = shop_with()

    class Life(RuleBasedStateMachine):
        @initialize(stock=st.integers(1, 5))
        def open(self, stock):
            self.sale, self.stock = shop.create_sale(stock, per_buyer_limit=LIMIT), stock
            self.wins = []

        def held(self, buyer=None):
            live = [win for win in self.wins if win["status"] not in ("cancelled", "expired")]
            return sum(win["quantity"] for win in live if buyer in (None, win["buyer"]))

        def pick(self, number):
            return self.wins[number % len(self.wins)]

        @rule(buyer=st.sampled_from("abcd"), quantity=st.integers(1, 2))
        def buy(self, buyer, quantity):
            key, left = f"k{next(numbers)}", self.stock - self.held()
            response = shop.buy(self.sale, buyer, key, quantity=quantity)
            if self.held(buyer) + quantity > LIMIT:
                assert code(response) == "limit_reached"
            elif quantity > left:
                assert code(response) == ("not_enough_stock" if left else "sold_out")
            else:
                win = {"id": response.json()["order_id"], "buyer": buyer, "key": key}
                self.wins.append(win | {"quantity": quantity, "status": "queued", "payments": 0})

        @precondition(lambda self: self.wins)
        @rule(number=picks)
        def retry(self, number):
            win = self.pick(number)
            replay = shop.buy(self.sale, win["buyer"], win["key"], quantity=win["quantity"])
            assert replay.json()["order_id"] == win["id"]

        @rule()
        def settle(self):
            support.settle(self.sale)
            apply_waiting_payments(now=support.later(seconds=0))
            for win in self.wins:
                if win["status"] == "queued":
                    win["status"] = "paid" if win["payments"] else "pending_payment"

        @precondition(lambda self: self.wins)
        @rule(number=picks)
        def pay(self, number):
            win = self.pick(number)
            order = win | {"amount": ("9.90", "19.80")[win["quantity"] - 1], "currency": "CNY"}
            assert shop.pay(order, payment_id=f"p{next(numbers)}").status_code == 200
            win["payments"] += 1
            if win["status"] == "pending_payment":
                win["status"] = "paid"

        @precondition(lambda self: self.wins)
        @rule(number=picks)
        def cancel(self, number):
            win = self.pick(number)
            expected = {"queued": "not_found", "pending_payment": 200, "cancelled": 200}
            answer = code(shop.cancel(win["buyer"], win["id"]))
            assert answer == expected.get(win["status"], "invalid_transition")
            if answer == 200:
                win["status"] = "cancelled"

        @rule()
        def expire(self):
            support.expire_all()
            for win in self.wins:
                if win["status"] == "pending_payment":
                    win["status"] = "expired"

        @rule(delta=st.sampled_from([-2, -1, 1, 3]))
        def restock(self, delta):
            change = {"delta": delta, "reason": "recount"}
            answer = code(shop.operate("POST", f"sales/{self.sale}/stock", change))
            assert answer == (200 if self.stock + delta >= self.held() else "not_enough_stock")
            self.stock += delta if answer == 200 else 0

        @invariant()
        def stores_match_the_model(self):
            support.assert_sound(self.sale)
            assert support.left(self.sale) == self.stock - self.held()
            rows = Order.objects.filter(sale=self.sale).values_list("pk", "status", "refund_due")
            assert set(rows) == {
                (int(win["id"]), win["status"], win["payments"] > (win["status"] == "paid"))
                for win in self.wins
                if win["status"] != "queued"
            }

    options = {"max_examples": 20, "stateful_step_count": 30, "deadline": None, "database": None}
    quick = settings(derandomize=True, suppress_health_check=list(HealthCheck), **options)
    run_state_machine_as_test(Life, settings=quick)
