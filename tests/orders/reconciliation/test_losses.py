"""PostgreSQL goes back in time while Redis does not, and nobody tells Seckill."""

import pytest
from django.db import connection, transaction

from inventory.database import next_id
from inventory.live.keys import sale_key
from loadtests.shop import wait_for
from orders.audit import audit_sale
from orders.models import Event, Loss, Order
from orders.tasks import settle_sales
from seckill.features.privacy.erasure import erase_buyer
from seckill.operating.sales import set_paused
from tests import support
from tests.support import assert_sound, code, expire_all, left, ordered, sale_row, sweep, win

TABLES = (
    *(f"inventory_{name}" for name in ("sale", "variant", "stockmovement", "head", "link")),
    *(f"orders_{name}" for name in ("order", "holding", "payment", "event", "eventbatch")),
)


def back_up_postgres():
    """Returns a function that puts the sales' tables back to this moment."""
    with connection.cursor() as cursor:
        for table in TABLES:
            cursor.execute(f"CREATE TEMPORARY TABLE old_{table} AS TABLE {table}")

    def restore():
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL session_replication_role = replica")
            for table in TABLES:
                cursor.execute(f"DELETE FROM {table}; INSERT INTO {table} TABLE old_{table}")

    return restore


@pytest.fixture
def restored(shop):
    """A sale whose first order has lost its payment, and whose second order is lost."""
    sale = shop.create_sale(5)
    paid = ordered(shop, sale, "paid")
    restore = back_up_postgres()
    shop.pay(paid)
    lost = ordered(shop, sale, "lost")["id"]
    restore()
    return sale, lost


def buy_and_work(shop, sale):
    assert code(shop.buy(sale, "lost", "key-of-lost")) == "unavailable"
    wait_for(lambda: settle_sales(sale) or Loss.objects.exists())


@pytest.mark.parametrize("notice", [lambda shop, sale: sweep(), buy_and_work])
def test_the_sale_pauses_and_expiry_waits_until_an_operator_has_seen_the_lost_orders(
    shop, restored, admin_client, notice
):
    sale, lost = restored
    bystander = shop.create_sale(5)
    ordered(shop, bystander, "a")
    notice(shop, sale)
    loss = Loss.objects.get()
    assert (loss.sale_id, loss.orders) == (
        sale,
        [{"order_id": lost, "buyer": "lost", "quantity": 1}],
    )
    sweep()
    assert (code(shop.buy(sale, "b", "k")), left(sale)) == ("paused", 4)
    assert support.metric(shop, "seckill_losses") == 1
    assert audit_sale(sale).broken == [
        "lost_commits: 1 losses of commits await review in the admin"
    ]
    assert f"PostgreSQL has lost commits of sale {sale}" in admin_client.get("/admin/").text
    assert lost in admin_client.get(f"/admin/orders/loss/{loss.pk}/change/").text
    assert (expire_all(), Order.objects.get(sale=sale).status) == (1, "pending_payment")
    assert not sale_row(bystander).paused
    review = {"action": "mark_reviewed", "_selected_action": [loss.pk]}
    admin_client.post("/admin/orders/loss/", review)
    assert (expire_all(), support.metric(shop, "seckill_losses")) == (1, 0)
    shop.operate("POST", f"sales/{sale}/resume")
    support.win_soon(shop, sale, "b")
    assert_sound(sale)


def test_expiry_does_not_overtake_the_sweep(restored):
    assert (expire_all(), Loss.objects.exists()) == (0, False)


def test_nobody_wins_before_it_is_noticed(shop, restored):
    assert code(shop.buy(restored[0], "b", "k")) == "unavailable"


def test_an_operators_change_does_not_hide_it(restored):
    for _ in range(5):
        set_paused(sale_id=restored[0], paused=False)
    sweep()
    assert (sale_row(restored[0]).paused, len(Loss.objects.get().orders)) == (True, 1)


def test_new_events_do_not_reuse_the_ids_of_lost_ones(shop, restored):
    sweep()
    assert next_id(Event) > 10**9


def test_erasure_reaches_the_list(restored):
    sweep()
    assert erase_buyer(buyer="lost").found
    assert "lost" not in str(Loss.objects.get().orders)


def test_a_unit_whose_return_was_lost_is_not_sold_again(shop):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    restore = back_up_postgres()
    shop.cancel("a", order["id"])
    restore()
    wait_for(lambda: code(shop.buy(sale, "b", "k")) == "unavailable")
    sweep()
    assert (sale_row(sale).paused, left(sale), support.claims(sale)) == (True, 0, [])


def test_a_link_that_redis_still_has_is_pushed_again_and_nothing_is_lost(shop, redis):
    sale = shop.create_sale(5)
    restore = back_up_postgres()
    order_id = win(shop, sale, "a")
    restore()
    assert redis.llen(sale_key(sale, "tail")) == 1
    sweep()
    assert [claim.order_id for claim in support.claims(sale)] == [int(order_id)]
    assert not Loss.objects.exists()
    assert not sale_row(sale).paused
