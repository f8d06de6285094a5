"""A process dies at each step of opening and closing. No link that a buyer got stays payable."""

import asyncio
import contextlib
import itertools
import os
import signal

import httpx
import psutil
import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from inventory.common.batches import Thread
from loadtests.shop import Shop, audit, throwaway_stack, wait_for
from loadtests.stand_ins.stripe import StripeStandIn
from orders.models import Checkout, Order
from seckill.features.checkouts.opening import Terms, open_checkout
from seckill.features.checkouts.providers import Clients
from tests.providers import STAND_INS, pass_deadlines, run_beat
from tests.state_machine import Crash
from tests.support import assert_sound, ordered, stored, win_soon


class DyingAt:
    """Wraps SQL statements. From its nth point on, before or after one of them, nothing runs."""

    def __init__(self, point):
        self.left = point

    def __call__(self, execute, *arguments):
        self._pass_a_point()
        result = execute(*arguments)
        self._pass_a_point()
        return result

    def _pass_a_point(self):
        self.left -= 1
        if self.left < 0:
            raise Crash

    def run(self, work):
        with connection.execute_wrapper(self):
            return work()


def open_until_death(order, dying, url):
    async def run():
        try:
            return await open_checkout(wish, thread, lines)
        finally:
            await lines.close()

    thread, lines = Thread("dying"), Clients()
    thread.run = lambda work, run=thread.run: run(lambda: dying.run(work))
    wish = Terms(int(order["id"]), order["buyer"], "", "desktop", False, "", f"{url}/")
    with contextlib.closing(thread), contextlib.suppress(Crash):
        return asyncio.run(run())


@pytest.fixture(params=STAND_INS)
def provider(request, start_provider):
    provider = start_provider(STAND_INS[request.param])
    provider.loses_notification = lambda: True
    return provider


def test_a_death_at_any_statement_of_opening(shop, provider):
    sale = shop.create_sale(999)
    for point in itertools.count():
        left, retried = (ordered(shop, sale, f"{name}-{point}") for name in ("left", "retried"))
        survived = [
            open_until_death(each, DyingAt(point), shop.base_url) for each in (left, retried)
        ]
        Checkout.objects.update(busy_until=timezone.now())
        assert provider.pay(shop.checkout(retried["buyer"], retried["id"]).json()["url"])
        if all(survived):
            break
    assert point > 20
    Checkout.objects.filter(provider="alipay").update(expires_at="2020-01-01T00:00Z")
    pass_deadlines()
    wait_for(lambda: run_beat() or not Order.objects.filter(status="pending_payment").exists())
    ends = {(order.buyer.partition("-")[0], order.status) for order in Order.objects.all()}
    assert ends == {("left", "expired"), ("retried", "paid")}
    assert [trade.state for trade in provider.trades.values()].count("paid") == point + 1
    linked = Checkout.objects.exclude(linked_at=None).values_list("remote_id", flat=True)
    assert "open" not in {trade.state for trade in provider.trades.values() if trade.name in linked}
    assert len({trade.order_id for trade in provider.trades.values()}) == len(provider.trades)
    assert_sound(sale)


@pytest.mark.parametrize("has_paid", [False, True])
def test_a_death_at_any_statement_of_closing(shop, start_provider, has_paid):
    provider, sale = start_provider(StripeStandIn), shop.create_sale(999)
    provider.loses_notification = lambda: True
    for point in itertools.count():
        order, dying = ordered(shop, sale, f"b{point}"), DyingAt(point)
        url = shop.checkout(order["buyer"], order["id"]).json()["url"]
        assert not has_paid or provider.pay(url)
        Order.objects.filter(pk=order["id"]).update(pay_by=timezone.now())
        with contextlib.suppress(Crash):
            dying.run(run_beat)
        run_beat()
        assert Order.objects.get(pk=order["id"]).status == ("paid" if has_paid else "expired")
        assert not provider.pay(url)
        if dying.left >= 0:
            break
    assert point > 20
    assert_sound(sale)


def test_real_processes_are_killed_before_and_after_the_provider_acts():
    with (
        StripeStandIn() as stripe,
        throwaway_stack(
            web=1, workers=1, SECKILL_PAYMENT_RETRY_SECONDS="1", **stripe.settings
        ) as stack,
        Shop(stack.url, stack.settings) as shop,
    ):
        stripe.loses_notification, sale, kills = lambda: True, shop.create_sale(9), []

        def kill_at_next_call(program, moment):
            def kill(call):
                setattr(stripe, moment, lambda call: None)
                parent = psutil.Process(stack.pid(program))
                for process in (parent, *parent.children(recursive=True)):
                    os.kill(process.pid, signal.SIGKILL)
                kills.append(program)
                if moment == "before":
                    raise ConnectionError("The call is lost with its sender.")

            setattr(stripe, moment, kill)

        def link(buyer, order):
            with contextlib.suppress(httpx.TransportError):
                return shop.checkout(buyer, order["id"]).json().get("url")

        def ends_as(buyer, order):
            with psycopg.connect(stack.settings["DATABASE_URL"]) as database:
                database.execute(
                    "UPDATE orders_order SET pay_by = now() WHERE id = %s", [order["id"]]
                )
            wait_for(
                lambda: stored(shop, buyer, order["id"])["status"] != "pending_payment",
                60,
                every=0.3,
            )
            return stored(shop, buyer, order["id"])["status"]

        for moment, has_paid in itertools.product(("before", "after"), (False, True)):
            buyer = f"{moment}-{has_paid}"
            order = stored(shop, buyer, win_soon(shop, sale, buyer))
            if not has_paid:
                kill_at_next_call("web", moment)
            url = wait_for(lambda buyer=buyer, order=order: link(buyer, order), 60, every=0.3)
            assert not has_paid or stripe.pay(url)
            kill_at_next_call("beat", moment)
            assert ends_as(buyer, order) == ("paid" if has_paid else "expired")
            assert not stripe.pay(url)
        assert (len(stripe.trades), kills.count("web"), kills.count("beat")) == (4, 2, 4)
        assert audit(stack, sale)["broken"] == []
