from functools import partial

import pytest
from django.db import IntegrityError

from inventory import ledger
from inventory.live import state
from inventory.models import Sale, StockMovement
from orders.reconciliation.reconcile import compare, reconcile
from seckill.operating import adjustments
from seckill.operating.adjustments import adjust_stock
from tests import support
from tests.support import assert_sound, code, left, sale_row, settle, sweep, win, win_soon


def adjust(shop, sale, delta, key=None):
    headers = shop.as_operator() | ({"Idempotency-Key": key} if key else {})
    body = {"delta": delta, "reason": "recount"}
    return shop.post(f"/api/v1/operator/sales/{sale}/stock", json=body, headers=headers)


def test_added_units_sell_after_a_sell_out(shop, other_shop):
    sale = shop.create_sale(1)
    win(shop, sale, "a")
    assert adjust(shop, sale, 2).json()["stock"] == 3
    win_soon(shop, sale, "b")
    win_soon(other_shop, sale, "c")
    assert code(shop.buy(sale, "d", "k")) == "sold_out"
    assert_sound(sale)


def test_units_are_never_removed_from_a_buyer(shop):
    sale = shop.create_sale(3)
    win(shop, sale, "still-queued")
    assert [code(adjust(shop, sale, delta)) for delta in (-3, -2)] == ["not_enough_stock", 200]
    settle(sale)
    assert (sale_row(sale).stock, sale_row(sale).sold, left(sale)) == (1, 1, 0)
    assert_sound(sale)


@pytest.mark.parametrize("delta", [0, 1.5, "x", None, 10**7, 10**30])
def test_a_bad_delta_is_refused(shop, delta):
    assert code(adjust(shop, shop.create_sale(3), delta)) == "invalid_request"


def test_a_movement_reaches_redis_once_and_in_order(shop, monkeypatch):
    sale = shop.create_sale(1)
    with monkeypatch.context() as patch:
        patch.setattr(ledger, "apply_to_redis", lambda sale_id: None)
        adjust(shop, sale, 10)
        adjust(shop, sale, 100)
    assert state.apply_movements(sale, [(3, 100, "", 0)]) == 1
    assert_sound(sale)
    support.at_once(*[partial(ledger.apply_to_redis, sale)] * 4)
    assert state.apply_movements(sale, [(2, 10, "", 0), (3, 100, "", 0)]) == 3
    assert left(sale) == 111


def test_a_restock_that_committed_before_a_crash_is_not_added_again(shop, monkeypatch):
    sale = shop.create_sale(1)
    restock = partial(adjust_stock, sale_id=sale, delta=5, reason="r", idempotency_key="k")
    with monkeypatch.context() as patch, pytest.raises(support.Crash):  # noqa: PT012
        patch.setattr(ledger, "apply_to_redis", support.crash)
        restock()
    assert restock().stock == 6
    sweep()
    assert left(sale) == 6
    with pytest.raises(IntegrityError, match="movement_key"):
        StockMovement.objects.create(sale_id=sale, number=9, idempotency_key="k")


def test_postgres_remembers_a_key_that_redis_forgot(shop, redis):
    sale = shop.create_sale(1)
    for delta, expected in [(5, 200), (5, 200), (6, "idempotency_key_reused")]:
        assert code(adjust(shop, sale, delta, "k")) == expected
        redis.delete(*redis.keys("seckill:once:*"))
    assert left(sale) == sale_row(sale).stock == 6


def test_reconciliation_waits_while_units_are_being_removed(shop, monkeypatch):
    sale, withdraw, rival = shop.create_sale(10), adjustments.withdraw, []

    def withdraw_then_reconcile(*args):
        withdraw(*args)
        rival.append(support.in_thread(partial(reconcile, sale_id=sale)))
        support.wait_until_blocked()

    monkeypatch.setattr(adjustments, "withdraw", withdraw_then_reconcile)
    adjust_stock(sale_id=sale, delta=-4, reason="damaged")
    assert (str(rival[0].result()), left(sale)) == ("in order", 6)


def test_control_without_the_row_lock_a_removal_looks_like_a_fork(shop, monkeypatch):
    sale, withdraw, seen = shop.create_sale(10), adjustments.withdraw, []

    def withdraw_then_compare(*args):
        withdraw(*args)
        seen.append(support.in_thread(lambda: compare(sale_row(sale))).result())

    monkeypatch.setattr("orders.reconciliation.reconcile.require_locked", lambda sale_id: None)
    monkeypatch.setattr(adjustments, "withdraw", withdraw_then_compare)
    adjust_stock(sale_id=sale, delta=-4, reason="damaged")
    assert (seen[0].is_forked, compare(sale_row(sale)).is_forked) == (True, False)


def test_units_of_a_removal_that_never_committed_come_back(shop, monkeypatch):
    sale = shop.create_sale(10)
    with monkeypatch.context() as patch, pytest.raises(support.Crash):  # noqa: PT012
        patch.setattr(ledger, "record", support.crash)
        adjust_stock(sale_id=sale, delta=-4, reason="damaged")
    assert left(sale) == 6
    sweep()
    assert left(sale) == 10


def test_postgres_refuses_to_oversell_whatever_asks(shop):
    with pytest.raises(IntegrityError, match="sale_never_oversold"):
        Sale.objects.filter(pk=shop.create_sale(1)).update(sold=2)
