"""Beat's jobs go on past whatever fails for one sale, and the failure is counted."""

import contextlib

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection

from inventory.common.supervision import failure_counts
from inventory.models import Sale
from orders import jobs, lifecycle
from orders.models import Notice, Order, Payment
from orders.reconciliation import sweep as sweep_module
from seckill.devstack.ports import free_port
from seckill.features.refunds.notices import apply_notices
from tests import support
from tests.support import later, lose, metric, ordered, sale_row


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


@contextlib.contextmanager
def failing_updates(table, condition):
    """PostgreSQL itself refuses to change these rows."""
    sql(f"ALTER TABLE {table} ADD CONSTRAINT broken CHECK (NOT ({condition})) NOT VALID")
    try:
        yield
    finally:
        sql(f"ALTER TABLE {table} DROP CONSTRAINT broken")


@pytest.fixture
def sales(shop):
    """Jobs meet the first one first."""
    return shop.create_sale(9), shop.create_sale(9)


def statuses(sale):
    return set(Order.objects.filter(sale=sale).values_list("status", flat=True))


def test_expiry(shop, sales, monkeypatch):
    broken, sound = sales
    for sale in sales:
        for buyer in "abc":
            ordered(shop, sale, buyer)
    Order.objects.filter(sale=broken).update(pay_by=later(hours=-2))
    Order.objects.filter(sale=sound).update(pay_by=later(hours=-1))
    monkeypatch.setattr(lifecycle, "EXPIRY_BATCH", 2)
    with failing_updates("orders_order", f"sale_id = {broken}"):
        jobs.sweep_orders()
    assert (statuses(broken), statuses(sound)) == ({"pending_payment"}, {"expired"})
    assert metric(shop, "seckill_job_failures_total", job_name="expiry") >= 1
    jobs.sweep_orders()
    assert statuses(broken) == {"expired"}


def test_payments_and_their_notices(shop, sales):
    broken, sound = sales
    for sale in sales:
        order = ordered(shop, sale, "a")
        facts = {"order_id": order["id"], "received_at": later()}
        Notice.objects.create(kind="processing", **facts)
        Payment.objects.create(
            payment_id=sale, amount=order["amount"], currency="CNY", state="waiting", **facts
        )
    with failing_updates("orders_order", f"sale_id = {broken}"):
        apply_notices(notices=Notice.objects.all())
        assert Order.objects.get(was_processing=True).sale_id == sound
        jobs.sweep_orders()
    assert (statuses(broken), statuses(sound)) == ({"pending_payment"}, {"paid"})


def test_the_sweep_even_after_a_bug(sales, monkeypatch, caplog):
    broken, sound = sales
    reconcile = sweep_module.reconcile
    monkeypatch.setattr(
        sweep_module,
        "reconcile",
        lambda sale_id: support.crash() if sale_id == broken else reconcile(sale_id=sale_id),
    )
    for sale in sales:
        lose(sale)
    support.sweep()
    assert (support.left(sound), failure_counts()["sweep"]) == (9, 1)
    assert f"sweep of sale {broken} failed" in caplog.text


def test_cleaning_up_which_also_clears_old_sessions(sales, monkeypatch):
    broken, sound = sales
    Sale.objects.update(finished_at=later(days=-2))
    for name, days in (("old", -1), ("live", 1)):
        Session.objects.create(session_key=name, expire_date=later(days=days))
    monkeypatch.setattr(jobs.outbox, "forget_old_events", support.crash)
    with failing_updates("inventory_sale", f"id = {broken}"):
        jobs.clean_up()
    assert [bool(sale_row(sale).archived_at) for sale in (broken, sound)] == [False, True]
    assert Session.objects.get().session_key == "live"


def test_a_job_stops_when_postgres_itself_is_gone(shop, sales, monkeypatch):
    def die(*args, **kwargs):
        patch.setitem(connection.settings_dict, "PORT", free_port())
        sql("SELECT pg_terminate_backend(pg_backend_pid())")

    for sale in sales:
        ordered(shop, sale, "a")
    monkeypatch.setattr(lifecycle, "move", die)
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        support.expire_all()
    assert failure_counts() == {}  # No sale is blamed, and none was tried after the first.
