"""One sale's trouble, or one client's, is no other's."""

import contextlib
import select
import threading
from functools import partial

import pytest
from django.db import connection
from redis.exceptions import OutOfMemoryError

from inventory import locks
from inventory.live import load
from inventory.locks import SaleBusy, locked_sale
from loadtests.faults.nuisance import LARGE_FILE, unread_requests
from loadtests.shop import wait_for
from orders.models import Order
from orders.payments.apply import apply_waiting_payments
from orders.reconciliation import rebuild as rebuild_module
from orders.reconciliation import sweep as sweep_module
from orders.reconciliation.rebuild import rebuild
from orders.tasks import settle_sales
from seckill.api.public import SaleList
from seckill.features.spreadsheets import export
from seckill.http import bridge
from tests import support
from tests.support import (
    assert_sound,
    at_once,
    code,
    in_thread,
    later,
    left,
    lose,
    metric,
    ordered,
    sweep,
    win,
    win_soon,
)


@contextlib.contextmanager
def row_held(sale):
    held, release = threading.Event(), threading.Event()

    def hold():
        with locked_sale(sale):
            held.set()
            release.wait(120)

    holder = in_thread(hold)
    wait_for(held.is_set)
    try:
        yield
    finally:
        release.set()
        holder.result()


def status(order):
    return Order.objects.get(pk=order["id"]).status


def test_while_a_sales_row_is_held_only_that_sale_waits(shop, monkeypatch):
    monkeypatch.setattr(locks, "WAIT_MS", 200)
    monkeypatch.setattr(sweep_module, "GRACE_S", -60)
    stuck, other = shop.create_sale(30), shop.create_sale(5)
    unpaid, *paying = (ordered(shop, stuck, f"b{n}") for n in range(21))
    others_unpaid, others_paid = ordered(shop, other, "a"), ordered(shop, other, "b")
    with row_held(stuck):
        answers = at_once(*(partial(shop.pay, order) for order in paying))
        assert {answer.json()["state"] for answer in answers} == {"waiting"}
        monkeypatch.setattr(locks, "WAIT_MS", 100_000)  # Nobody waits for that holder again.
        assert shop.pay(others_paid).json()["state"] == "applied"
        assert code(shop.cancel("b0", unpaid["id"])) == "unavailable"
        assert code(shop.operate("POST", f"sales/{stuck}/pause")) == "unavailable"
        goods = f"goods/{shop.sale(stuck)['goods']}"
        assert code(shop.operate("PATCH", goods, {"name": "x"})) == "unavailable"
        assert metric(shop, "seckill_store_up") == 2
        apply_waiting_payments(now=later())
        monkeypatch.setattr("orders.lifecycle.EXPIRY_BATCH", 1)
        assert (support.expire_all(), status(others_unpaid)) == (1, "expired")
        win(shop, stuck, "queued")
        queued = win(shop, other, "queued")
        settle_sales(stuck)
        sweep()
        assert status({"id": queued}) == "pending_payment"
        assert support.audit_sale(stuck).broken[0].startswith("busy")
    apply_waiting_payments(now=later())
    wait_for(lambda: not support.expire_all())  # Each call expires one order.
    assert ({status(order) for order in paying}, status(unpaid)) == ({"paid"}, "expired")
    assert_sound(stuck)


def test_orders_are_paid_and_cancelled_while_their_sale_is_rebuilt(shop, monkeypatch):
    monkeypatch.setattr(rebuild_module, "PAGE_ORDERS", 2)
    monkeypatch.setattr(load, "LEASE_MS", 600_000)
    sale, add, pages = shop.create_sale(6), load.Load._step, []
    orders = [ordered(shop, sale, buyer) for buyer in "abcdef"]

    def step_then_meddle(*arguments, **step):
        add(*arguments, **step)
        pages.append(step)
        if len(pages) == 1:  # One of these two is loaded by now, and the other is not.
            assert [code(shop.cancel(each["buyer"], each["id"])) for each in orders[::5]] == [
                200
            ] * 2
            assert shop.pay(orders[1]).json()["state"] == "applied"
            shop.operate("PATCH", f"sales/{sale}", {"per_buyer_limit": 2})
            with pytest.raises(SaleBusy):
                rebuild(sale_id=sale)

    monkeypatch.setattr(load.Load, "_step", step_then_meddle)
    lose(sale)
    assert (str(rebuild(sale_id=sale)), left(sale)) == ("rebuilt", 2)
    sweep()  # That load had the old settings, so it is done once more.
    assert_sound(sale)
    win_soon(shop, sale, "b", "second")


@pytest.fixture
def lost_ended_sale(shop, redis):
    """It needs some megabytes, and Redis has room for one."""
    sale = shop.create_sale(9000, starts_in_s=-10_000)
    with connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO orders_order (id, sale_id, buyer, idempotency_key, quantity, amount,
                                         currency, status, failure, created_at, pay_by)
               SELECT n, %s, repeat('b', 200) || n, n, 1, 1,
                      'CNY', 'failed', 'sold_out', now(), now()
               FROM generate_series(1, 9000) AS n""",
            [sale],
        )
        cursor.execute("UPDATE inventory_sale SET settled = 9000 WHERE id = %s", [sale])
    lose(sale)
    redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 1_500_000)
    yield sale
    redis.config_set("maxmemory", 0)


def test_an_ended_sale_that_does_not_fit_is_not_loaded(shop, lost_ended_sale, redis):
    live, refused = shop.create_sale(1), redis.info("errorstats").get("errorstat_OOM")
    lose(live)
    sweep()
    win_soon(shop, live, "a")
    assert redis.info("errorstats").get("errorstat_OOM") == refused
    assert metric(shop, "seckill_sales_missing") == 0


def test_a_rebuild_that_fills_redis_frees_its_keys(shop, lost_ended_sale, redis, monkeypatch):
    monkeypatch.setattr(rebuild_module, "has_room", lambda *_: True)  # As without INFO.
    live = shop.create_sale(1)
    with pytest.raises(OutOfMemoryError):
        rebuild(sale_id=lost_ended_sale)
    assert {key.rpartition(b"}:")[2] for key in support.keys_of(lost_ended_sale)} == {b"state:4"}
    win_soon(shop, live, "a")
    with pytest.raises(SaleBusy):  # It is not tried again at once.
        rebuild(sale_id=lost_ended_sale)


def test_open_sales_are_rebuilt_first_and_large_ones_apart(shop, monkeypatch, caplog):
    monkeypatch.setattr(sweep_module, "LARGE_ORDERS", 0)
    large, ended, coming, open_ = (
        shop.create_sale(1, starts_in_s=s) for s in (-1, -10_000, 600, -1)
    )
    ordered(shop, large, "a")
    for sale in (large, ended, coming, open_):
        lose(sale)
    one = sweep_module.Sweep()
    one(now=later(seconds=2))
    rebuilt = [record.args[0] for record in caplog.records if "was rebuilt" in record.message]
    assert rebuilt == [open_, coming, ended]
    one.reconcile_large(now=later())
    assert_sound(large)


def the_shop_is_served(shop, sale):
    order = ordered(shop, sale, "a")
    assert shop.pay(order).json()["state"] == "applied"
    assert shop.operate("GET", f"orders/{order['id']}").json()["status"] == "paid"
    assert (code(shop.get("/readyz")), metric(shop, "seckill_store_up")) == (200, 2)


def test_strangers_who_fill_their_queue_do_not_touch_the_shop(shop, monkeypatch):
    sale, go_on = shop.create_sale(1), threading.Event()
    monkeypatch.setattr(bridge, "MAX_WAITING", 20)
    monkeypatch.setattr(SaleList, "get", lambda *_: go_on.wait(120) and support.crash())
    with unread_requests(shop.base_url.port, "/api/v1/sales", clients=30, each=1) as clients:
        try:
            wait_for(lambda: select.select(clients, [], [], 0)[0])
            assert code(shop.get("/nope")) == "unavailable"
            the_shop_is_served(shop, sale)
        finally:
            go_on.set()
        for client in clients:
            client.recv(1)


def test_stalled_downloads_hold_no_thread(shop):
    with unread_requests(shop.base_url.port, LARGE_FILE, clients=12, each=8) as clients:
        for client in clients:
            client.recv(1)
        the_shop_is_served(shop, shop.create_sale(1))
        assert len(shop.get(LARGE_FILE).content) > 10**6


def test_an_export_holds_no_thread_and_stops_when_its_client_leaves(
    shop, admin_client, monkeypatch
):
    closed = []

    def endless(rows, _):
        row = rows.first()
        try:
            while True:
                yield [(*row[:2], "b" * 100_000, *row[3:])]
        finally:
            closed.append(True)

    monkeypatch.setattr(export, "pages", endless)
    sale, token = shop.create_sale(2), "t" * 32
    form = {"action": "export", "_selected_action": ordered(shop, sale, "x")["id"]}
    cookies = f"sessionid={admin_client.cookies['sessionid'].value}; csrftoken={token}"
    headers = {"Cookie": cookies, "X-CSRFToken": token}
    with contextlib.ExitStack() as exports:
        for _ in range(8):
            download = shop.stream("POST", "/admin/orders/order/", data=form, headers=headers)
            assert exports.enter_context(download).headers["content-type"].startswith("text/csv")
        the_shop_is_served(shop, sale)
    wait_for(lambda: len(closed) == 8)
