"""A sale that was created after the backup, when nobody runs `after_restore`."""

import json

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from inventory.live import state
from inventory.models import Head, Sale
from loadtests.shop import wait_for
from orders.models import Loss
from orders.reconciliation.sweep import Sweep
from orders.tasks import settle_sales
from tests.support import code, later, metric, sweep, win


@pytest.fixture
def unknown(shop):
    """Its ID, and that of its queued order."""
    sale = shop.create_sale(5)
    order_id = win(shop, sale, "张三")
    Sale.objects.filter(pk=sale).delete()
    Head.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute("SELECT setval('inventory_sale_id_seq', %s, false)", [sale])
    return sale, order_id


@pytest.mark.parametrize(
    "notice", [lambda sale: sweep(), settle_sales, lambda sale: call_command("reconcile")]
)
def test_whoever_notices_it_makes_it_a_404_and_keeps_its_claims(shop, unknown, notice):
    sale, order_id = unknown
    notice(sale)
    assert (
        code(shop.buy(sale, "b", "k")) == code(shop.result(sale, "张三", order_id)) == "not_found"
    )
    assert code(shop.get(f"/api/v1/sales/{sale}")) == "not_found"
    assert Loss.objects.get().orders == [{"order_id": order_id, "buyer": "张三", "quantity": 1}]
    assert metric(shop, "seckill_sales_unknown") == 1


def test_the_sweep_finds_it_among_many_keys_a_few_at_a_time(shop, unknown, redis, monkeypatch):
    monkeypatch.setattr(state, "SCAN_KEYS", 100)
    redis.mset({f"seckill:rate:{n}": 1 for n in range(2000)})
    one = Sweep()
    wait_for(lambda: one(now=later(seconds=2)) or redis.exists("seckill:unknown_sales"))


def test_the_next_sale_takes_another_id(shop, unknown):
    assert shop.create_sale(1) > unknown[0]
    assert state.exists(unknown[0])


def test_the_audit_names_it_until_it_is_removed_by_name(shop, unknown, capsys):
    sale, order_id = unknown
    for arguments in ([], [sale]):
        with pytest.raises(CommandError, match=f"failed for sale {sale}"):
            call_command("audit", *arguments)
        assert "only Redis has this sale, with 1 accepted" in capsys.readouterr().out
    call_command("reconcile", sale)
    lost = json.loads(capsys.readouterr().out.splitlines()[0])
    assert lost == {"sale": sale, "order_id": order_id, "buyer": "张三", "quantity": 1}
    call_command("audit")
    assert metric(shop, "seckill_sales_unknown") == 0
    assert shop.create_sale(1) > sale
