"""One sale on the real stores and two gates, beside a model of what may be true of it.

While Redis is in step, the model predicts each answer exactly. After a crash or a loss, it allows
refusals until `recover` has run the sweep. It never allows a 202 to be lost, failed or refused.
"""

import contextlib
import itertools
import math
import threading
import time
import uuid
from dataclasses import dataclass, field
from decimal import Decimal

from django.db import connection, transaction
from django.utils import timezone

from inventory.common.errors import Problem
from inventory.live import SaleMissing
from inventory.live.flags import WHOLE_SALE
from inventory.live.keys import sale_client, sale_key
from inventory.models import Sale, Variant
from inventory.redis.scripts import Script
from orders.actions import cancel_order, extend_order
from orders.models import Order, Payment
from orders.payments.apply import apply_waiting_payments
from seckill.features.checkouts.closing import close_before_cancelling
from seckill.features.refunds.by_operators import pay_order, refund_order
from seckill.features.refunds.plans import paying
from seckill.operating.adjustments import adjust_stock
from seckill.operating.sales import update_sale
from tests import providers, support
from tests.support import code

LIMIT = 2
WHY = {"actor": "support", "reason": "-"}
PRICES = {"A": Decimal("9.90"), "B": Decimal("5.00"), "C": Decimal("1.25")}
QUEUED, PENDING = "queued", "pending_payment"
HOLDING = (QUEUED, PENDING, "paid", "refunded")  # A refund whose units are back is `restocked`.
IN_STEP, BEHIND = range(2)


def named_payment(order):
    """An order with a refund due is refunded only if its payment is named."""
    return {"payment_id": paying(order).payment_id} if paying(order) else {}


class Crash(BaseException):
    """The death of a process, which no job can catch and survive."""


class Crashes:
    """Kills this thread's work at its nth statement or script, before or after it takes effect."""

    def __init__(self, monkeypatch):
        self._left, self._thread, run = None, threading.current_thread(), Script.run
        monkeypatch.setattr(Script, "run", lambda *arguments: self._around(run, *arguments))

    @contextlib.contextmanager
    def at(self, point):
        self._left = point
        try:
            with connection.execute_wrapper(self._around):
                yield
        finally:
            self._left = None

    def _around(self, call, *arguments):
        self._pass_a_point()
        result = call(*arguments)
        self._pass_a_point()
        return result

    def _pass_a_point(self):
        if self._left is not None and threading.current_thread() is self._thread:
            self._left -= 1
            if self._left < 0:  # And at every later point, as the dead clean nothing up.
                raise Crash


@dataclass
class Win:
    id: str
    buyer: str
    key: str
    quantity: int
    sku: str
    status: str = QUEUED  # Or that of its order.
    may_be: set = field(default_factory=set)  # What the present step may make of it.
    payments: int = 0
    may_revive: bool = False  # Its late payment may be waiting for Redis, or for offers.
    is_extended: bool = False
    url: str = ""  # The link of its last checkout.
    is_paid_there: bool = False  # Seckill may not have heard of that payment yet.
    refunded: int = 0  # These units were refunded while the order stayed paid.
    returned: int = 0
    is_bought: bool = True  # An entry's order has no request that its buyer could repeat.

    @property
    def units(self):
        return self.quantity - self.returned


class History:
    def __init__(self, dice, gates, flags, crashes, provider, **terms):
        self.provider = provider
        self.dice, self.gates, self.flags, self.crashes = dice, gates, flags, crashes
        self.stock = {sku: dice.randint(1, 3) for sku in "AB"[: dice.randint(1, 2)]}
        self.max_holds = dice.choice([None, 2, 3])
        self.late_payment = dice.choice(["refund", "accept", "accept"])
        self.sale = self.open_sales(late_payment=self.late_payment, **terms)
        self.wins, self.log = [], []
        self.unanswered = {}  # These purchases, by key, may have won just before their gate died.
        self.redis, self.leased = IN_STEP, set()  # The SKUs whose units wait for a lease to end.
        self.restore = support.backup(self.sale)

    def open_sales(self, **terms):
        return self.gates[0].create_sale(
            self.stock,
            variants=self._variants(self.stock),
            price=str(min(map(PRICES.get, self.stock))),
            per_buyer_limit=LIMIT,
            max_holds_per_buyer=self.max_holds,
            **terms,
        )

    def weights(self):
        weights = {self.buy: 9, self.retry: 5, self.pay: 4, self.lease_runs_out: 3}
        weights |= {self.settle: 5, self.cancel: 2, self.expire: 2, self.restock: 1, self.sweep: 1}
        weights |= {self.copy_redis: 1, self.roll_redis_back: 0.7, self.empty_redis: 0.7}
        weights |= {self.die_before_the_push: 1, self.evict_a_key: 0.5}
        weights |= {self.refund: 1.5, self.extend: 0.5, self.refund_a_unit: 2.5}
        weights |= {self.open_checkout: 4, self.pay_at_checkout: 2, self.pay_by_operator: 1}
        weights |= {self.refund_fails: 1.5, self.lose_dispute: 0.5}
        weights[self.add_variant] = 0.5 if len(self.stock) < len(PRICES) else 0
        weights[self.recover] = 0 if self.redis == IN_STEP else 5
        return weights

    def step(self):
        weights = self.weights()
        (action,) = self.dice.choices(list(weights), list(weights.values()))
        self.log.append(action.__name__)
        action()
        self.check()

    def finish(self):
        self.recover()
        for sku in self.stock:
            for number in range(self.left(sku) + 1):
                self.buy(f"last-{sku}-{number}", 1, sku)
            assert self.left(sku) == 0
        self.put_away()

    def put_away(self):
        self.recover()
        providers.pass_deadlines()
        for sale in self.all_sales():
            support.assert_sound(sale)
        Sale.objects.filter(pk__in=self.all_sales()).update(
            archived_at=timezone.now(), finished_at=timezone.now()
        )
        support.lose(self.sale)

    # Buyers and the shop

    def buy(self, buyer=None, quantity=None, sku=None):
        buyer, quantity = (
            buyer or self.dice.choice("abcde"),
            quantity or self.dice.choice([1, 1, 2]),
        )
        key = f"key-{len(self.log)}-{buyer}"
        sku = sku or self.dice.choice(list(self.stock))
        left = 0 if self.leased & {sku, WHOLE_SALE} else self.released(sku)
        placed = sum(win.buyer == buyer for win in self.wins)
        is_over = self.held(buyer) + quantity > LIMIT or placed >= (self.max_holds or math.inf)
        answer = self._ask(buyer, key, quantity, sku)
        if self.is_closed(sku):
            assert answer == "not_started" or (answer != 202 and self.redis != IN_STEP)
        elif self.redis != IN_STEP:
            assert answer in (
                202,
                "unavailable",
                "sold_out",
                "not_enough_stock",
                "limit_reached",
            )
        elif is_over:
            assert answer == "limit_reached" or (answer == "sold_out" and not left)
        else:
            assert answer == (
                202 if quantity <= left else "not_enough_stock" if left else "sold_out"
            )

    def retry(self):
        if win := self._pick(lambda win: win.is_bought):
            known = len(self.wins)
            answer = self._ask(win.buyer, win.key, win.quantity, win.sku)
            assert answer == 202 or (answer == "unavailable" and self.redis != IN_STEP)
            assert len(self.wins) == known
            result = self.dice.choice(self.gates).result(self.sale_of(win.sku), win.buyer, win.id)
            told = result.json().get("state") or code(result)
            expected = QUEUED if win.status == QUEUED else "ordered"
            assert told == expected or (told == "unavailable" and self.redis != IN_STEP)

    def die_before_the_push(self):
        buyer, sku = self.dice.choice("abcde"), self.dice.choice(list(self.stock))
        key = f"key-{len(self.log)}-{buyer}"
        with support.pushes_lost():
            assert self._ask(buyer, key, 1, sku) != 202
        self.unanswered[key] = Win("", buyer, key, 1, sku)
        self.redis = BEHIND

    def pay(self):
        if win := self._pick(lambda win: True):
            order = {"id": win.id, "amount": str(PRICES[win.sku] * win.quantity), "currency": "CNY"}
            assert self.gates[0].pay(order, payment_id=uuid.uuid4().hex).status_code == 200
            win.payments += 1
            if win.status == "expired" and self.late_payment == "accept":
                fits = win.quantity <= min(self.released(win.sku), LIMIT - self.held(win.buyer))
                win.may_revive = self.redis != IN_STEP or self.is_waited_for(win.sku)
                if fits and not win.may_revive:
                    self._expect([win], {"expired": "paid"}, surely=True)
            self._expect([win], {PENDING: "paid"}, surely=True)

    def open_checkout(self):
        if win := self._pick(lambda win: win.status == PENDING and not win.is_paid_there):
            answer = self.gates[0].checkout(win.buyer, win.id)
            assert code(answer) in (200, "invalid_transition")  # A crashed step may have begun.
            win.url = answer.json().get("url", win.url)

    def pay_at_checkout(self):
        if win := self._pick(lambda win: win.url and not win.is_paid_there):
            is_lost = self.dice.random() < 0.5
            self.provider.loses_notification = lambda: is_lost
            win.is_paid_there = self.provider.pay(win.url)
            assert not (win.is_paid_there and win.status in ("expired", "cancelled"))
            if win.is_paid_there and not is_lost:
                self._expect([win], {PENDING: "paid"}, surely=True)

    def refund_fails(self):
        if win := self._pick(lambda win: win.status in ("refunded", "restocked") or win.refunded):
            self._tell_of_payment(win, "refund_failed", refund_id=uuid.uuid4().hex)
            assert Order.objects.get(pk=win.id).refund_due
            if win.status == "refunded":
                win.refunded = max(win.refunded, win.returned)
                self._expect([win], {"refunded": "paid"}, surely=True)

    def lose_dispute(self):
        if win := self._pick(lambda win: win.status in ("paid", "refunded")):
            self._tell_of_payment(win, "dispute_closed", outcome="lost")
            assert Order.objects.get(pk=win.id).dispute == "lost"

    # The background, where any step may crash

    def settle(self):
        done = self._run(lambda: list(map(support.settle, self.all_sales())))
        self._expect_settlement(surely=done)
        self.check()
        done = self._run(lambda: apply_waiting_payments(now=timezone.now()))
        self._expect([win for win in self.wins if win.payments], {PENDING: "paid"}, surely=done)

    def cancel(self):
        if win := self._pick(lambda win: win.status == PENDING):
            order = Order.objects.get(pk=win.id)
            done = self._run(
                lambda: (close_before_cancelling(order=order), cancel_order(order=order))
            )
            has_paid = win.payments or win.is_paid_there
            assert not (done and has_paid)
            self._expect([win], {PENDING: "paid" if has_paid else "cancelled"}, surely=done)

    def expire(self):
        on_time = [win.id for win in self.wins if not win.is_extended]
        Order.objects.filter(pk__in=on_time, status=PENDING).update(pay_by=timezone.now())
        done = self._run(providers.run_beat)
        for win in self.wins:
            if win.payments or win.is_paid_there:
                self._expect([win], {PENDING: "paid"}, surely=done and not win.is_extended)
            elif not win.is_extended:
                self._expect([win], {PENDING: "expired"}, surely=done)

    def pay_by_operator(self):
        if win := self._pick(lambda win: win.status == PENDING):
            order, name = Order.objects.get(pk=win.id), uuid.uuid4().hex
            done = self._run(lambda: pay_order(order=order, payment_id=name, why=WHY))
            self._expect([win], {PENDING: "paid"}, surely=done)

    def extend(self):
        if win := self._pick(lambda win: win.status == PENDING and not win.is_extended):
            order, pay_by = Order.objects.get(pk=win.id), support.later(days=1)
            self._run(lambda: extend_order(order=order, pay_by=pay_by, why=WHY))
            win.is_extended = Order.objects.get(pk=win.id).pay_by == pay_by

    def refund(self):
        if win := self._pick(lambda win: win.status in ("paid", "refunded")):
            order, restock = Order.objects.get(pk=win.id), self.dice.random() < 0.6

            @transaction.atomic
            def refund_all():
                refund_order(order=order, restock=False, why=WHY, **named_payment(order))
                refund_order(order=order, restock=restock, why=WHY)

            done = self._run(refund_all)
            self._expect([win], {win.status: "restocked" if restock else "refunded"}, surely=done)

    def refund_a_unit(self):
        if win := self._pick(lambda win: win.status == "paid" and win.quantity - win.refunded > 1):
            order, restock = Order.objects.get(pk=win.id), self.dice.random() < 0.6
            done = self._run(
                lambda: refund_order(
                    order=order, restock=restock, why=WHY, quantity=1, **named_payment(order)
                )
            )
            if done or Order.objects.get(pk=win.id).refunded_quantity > win.refunded:
                win.refunded, win.returned = win.refunded + 1, win.returned + restock

    def restock(self):
        delta, was_in_step = self.dice.choice([-1, -1, 1, 2]), self.redis == IN_STEP
        sku = self.dice.choice(list(self.stock))
        fits = self.left(sku) + self.kept(sku) + delta >= 0
        sale = self.sale_of(sku)
        done = self._run(lambda: adjust_stock(sale_id=sale, delta=delta, reason="-", sku=sku))
        self._expect_stock(self.stock | {sku: self.stock[sku] + delta}, surely=done)
        if was_in_step and self.redis == IN_STEP:
            assert done == fits

    def add_variant(self):
        stock = self.stock | {list(PRICES)[len(self.stock)]: self.dice.randint(0, 2)}
        values = {"variants": self._variants(stock)}
        done = self._run(lambda: update_sale(sale_id=self.sale, values=values))
        self._expect_stock(stock, surely=done)

    def sweep(self):
        self._run(support.sweep)
        self._expect_settlement(surely=False)

    # Time and Redis

    def lease_runs_out(self):
        skus, sales = (WHOLE_SALE, "a", "b", "c"), self.all_sales()
        for flags, sale, sku in itertools.product(self.flags, sales, skus):
            if flag := flags.live(sale, sku, time.monotonic()):
                flag.until = time.monotonic()
        ends = ["leased_until_ms", "closed_ms", "ready_ms", "load_until_ms"]
        ends += [f"leased_until_ms:{number}" for number in range(len(PRICES))]
        for key in support.keys_of(self.sale):
            if key.endswith((b":state:4", b":chain")):
                sale_client(self.sale).hset(key, mapping=dict.fromkeys(ends, 0))
        self.leased = set()

    def copy_redis(self):
        self.restore = support.backup(self.sale)

    def roll_redis_back(self):
        self.restore()
        self.lease_runs_out()  # No restart or failover is as quick as a lease.
        self.redis = BEHIND

    def empty_redis(self):
        support.lose(self.sale)
        self.redis = BEHIND

    def evict_a_key(self):
        name = self.dice.choice(["state:4", "card", "records", "winners", "tail"])
        sale_client(self.sale).delete(sale_key(self.sale, name))
        self.lease_runs_out()
        self.redis = BEHIND

    def recover(self):
        for _ in range(2):
            self.lease_runs_out()
            support.sweep()
            for sale in self.all_sales():
                support.settle(sale)
        self.lease_runs_out()
        self._expect_settlement(surely=True)
        self.check()
        apply_waiting_payments(now=timezone.now())
        self._expect([win for win in self.wins if win.payments], {PENDING: "paid"}, surely=True)
        self.redis = IN_STEP
        self.check()
        waiting = set(Payment.objects.filter(state="waiting").values_list("order_id", flat=True))
        for win in self.wins:
            win.may_revive &= int(win.id) in waiting and self.is_waited_for(win.sku)
        for sale in self.all_sales():
            support.assert_sound(sale)

    # The model. See tests/campaign_machine.py for one with several sales, and with slots.

    def sale_of(self, sku):
        return self.sale

    def all_sales(self):
        return list(dict.fromkeys(map(self.sale_of, self.stock)))

    def is_closed(self, sku):
        return False

    def released(self, sku):
        return self.left(sku)

    def note_leases(self, sku):
        if not any(self.left(each) > 0 for each in self.stock):
            self.leased.add(WHOLE_SALE)
        elif self.left(sku) <= 0:
            self.leased.add(sku)

    def held(self, buyer):
        return sum(win.units for win in self.wins if win.status in HOLDING and win.buyer == buyer)

    def left(self, sku):
        taken = [win for win in self.wins if win.status in HOLDING and win.sku == sku]
        return self.stock[sku] - sum(win.units for win in taken) - self.kept(sku)

    def kept(self, sku):
        """Only a sale with entries keeps units. See tests/entry_machine.py."""
        return 0

    def is_waited_for(self, sku):
        return False

    def check(self):
        stored = Order.objects.filter(sale__in=self.all_sales()).values_list(
            "pk", "status", "restocked"
        )
        rows = {pk: "restocked" if restocked else status for pk, status, restocked in stored}
        claims = {
            claim.order_id: claim.key for sale in self.all_sales() for claim in support.claims(sale)
        }
        self._adopt_unanswered(claims)
        for win in self.wins:
            status = QUEUED if claims.pop(int(win.id), None) else rows.pop(int(win.id))
            if win.may_revive and win.status == "expired":
                win.may_be = {"expired", "paid"}
            if win.is_paid_there and win.status == PENDING and not win.may_be:
                win.may_be = {PENDING, "paid"}
            if win.url and status in ("expired", "cancelled"):
                assert self.provider.visit(win.url).state == "closed"
            assert status in (win.may_be or {win.status}), win
            win.status, win.may_be = status, set()
        assert rows == claims == {}
        live = [win for win in self.wins if win.status in HOLDING[1:]]
        for sku, stock in self.stock.items():
            assert sum(win.units for win in live if win.sku == sku) <= stock
        for buyer in {win.buyer for win in live}:
            assert sum(win.units for win in live if win.buyer == buyer) <= LIMIT
        keys = [win.key for win in self.wins]
        assert len(keys) == len(set(keys))
        if self.redis == IN_STEP:
            left = [units for sale in self.all_sales() for units in support.left_by_variant(sale)]
            assert left == list(map(self.left, self.stock))

    def _adopt_unanswered(self, claims):
        """A purchase that got no answer counts once someone else has pushed its link."""
        orders = Order.objects.filter(sale__in=self.all_sales()).values_list(
            "pk", "idempotency_key"
        )
        for order_id, key in [*claims.items(), *orders]:
            if win := self.unanswered.pop(key, None):
                win.id, win.status = str(order_id), QUEUED if order_id in claims else PENDING
                self.wins.append(win)

    def _variants(self, stock):
        return [{"sku": sku, "price": str(PRICES[sku]), "stock": stock[sku]} for sku in stock]

    def _expect_stock(self, changed, *, surely):
        stock = dict(Variant.objects.filter(sale__in=self.all_sales()).values_list("sku", "stock"))
        assert stock == changed or (stock == self.stock and not surely)
        self.stock = stock

    def _ask(self, buyer, key, quantity, sku):
        gate = self.dice.choice(self.gates)
        response = gate.buy(self.sale_of(sku), buyer, key, quantity=quantity, sku=sku)
        self.log[-1] += f" {buyer} {sku} x{quantity}: {code(response)}"
        order_id = response.json().get("order_id")
        if order_id and order_id not in [win.id for win in self.wins]:
            self.wins.append(Win(order_id, buyer, key, quantity, sku))
        self.note_leases(sku)
        return code(response)

    def _tell_of_payment(self, win, kind, **facts):
        judged = Payment.objects.exclude(state="waiting")  # A second payment may still await beat.
        paying = judged.get(order_id=win.id, reason__in=("", "refund_failed"))
        order = {"id": win.id, "amount": None, "currency": "CNY"}
        facts |= {"type": f"payment.{kind}", "payment_id": paying.payment_id}
        assert self.gates[0].pay(order, **facts).status_code == 200

    def _pick(self, fits):
        wins = [win for win in self.wins if fits(win)]
        return self.dice.choice(wins) if wins else None

    def _run(self, work):
        """Whether it ran to its end. One time in five, it is given a point at which to crash."""
        point = self.dice.randrange(24) if self.dice.random() < 0.2 else None
        try:
            with self.crashes.at(point):
                work()
        except Crash:
            self.log[-1] += f" crashed at {point}"
            self.redis = BEHIND
            return False
        except (Problem, SaleMissing):
            return False
        return True

    def _expect(self, wins, changes, *, surely):
        for win in wins:
            if win.status in changes:
                win.may_be = {changes[win.status]} | (set() if surely else {win.status})

    def _expect_settlement(self, *, surely):
        self._expect(self.wins, {QUEUED: PENDING}, surely=surely)
