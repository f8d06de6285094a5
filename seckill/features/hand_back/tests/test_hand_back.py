"""Unsold units go back to the shop once, and nothing can sell them afterwards."""

from functools import partial

import pytest
from django.contrib.auth.models import User

from inventory.models import Sale
from orders import outbox
from orders.models import Order
from orders.reconciliation.sweep import archive_sales
from seckill.features.hand_back.settled import announce_settled_sales
from tests.support import (
    assert_sound,
    at_once,
    backup,
    code,
    events,
    expire_all,
    later,
    lose,
    ordered,
    sale_row,
    settle,
    sweep,
    win,
)


@pytest.fixture(autouse=True)
def sale_events(settings):
    settings.SECKILL_SALE_EVENTS = True


def hand_back(shop, sale):
    answer = shop.operate("POST", f"sales/{sale}/hand-back")
    if not answer.is_success:
        return code(answer)
    return {each["sku"]: each["handed_back"] for each in answer.json()["variants"]}


def move_end(shop, sale, **delta):
    assert code(shop.operate("PATCH", f"sales/{sale}", {"ends_at": f"{later(**delta)}"})) == 200


def settlements(shop):
    """Runs beat's steps, and gives the units that each `sale.settled` so far has named."""
    outbox.announce_starts_and_ends(), sweep(seconds=10), announce_settled_sales()
    return [each["data"]["remaining"] for each in events(shop) if each["type"] == "sale.settled"]


def refund(shop, order):
    body = {"restock": True, "reason": "Returned"}
    assert code(shop.operate("POST", f"orders/{order['id']}/refund", body)) == 200


def test_the_shop_hears_when_the_count_is_final_and_again_after_a_return(shop):
    sale = shop.create_sale({"S": 6, "M": 4}, starts_in_s=-60)
    shop.pay(paid := ordered(shop, sale, "a", sku="S"))
    assert hand_back(shop, sale) == "invalid_transition"
    win(shop, sale, "b", sku="M")
    move_end(shop, sale, seconds=-1)
    assert hand_back(shop, sale) == "invalid_transition"  # A purchase is not yet an order.
    settle(sale)
    assert (settlements(shop), hand_back(shop, sale)) == ([], "invalid_transition")
    expire_all()
    assert settlements(shop) == [9]
    assert at_once(*[partial(hand_back, shop, sale)] * 3) == [{"S": 5, "M": 4}] * 3
    assert settlements(shop) == [9]
    assert_sound(sale)
    refund(shop, paid)
    assert (settlements(shop), hand_back(shop, sale)) == ([9, 1], {"S": 6, "M": 4})
    assert sale_row(sale).rebuilds == 0
    assert_sound(sale)


@pytest.mark.parametrize("redis_is", ["whole", "emptied", "rolled back"])
def test_a_unit_that_was_handed_back_is_never_sold_or_revived(shop, redis_is):
    sale = shop.create_sale(2, starts_in_s=-60, late_payment="accept")
    late = ordered(shop, sale, "a")
    expire_all()
    restore = backup(sale)
    move_end(shop, sale, seconds=-1)
    if redis_is == "emptied":
        lose(sale)
    assert hand_back(shop, sale) == {"": 2}
    if redis_is == "rolled back":
        restore()
    assert shop.pay(late).json()["state"] == "refund_due"
    move_end(shop, sale, hours=1)
    for _ in range(2):
        assert code(shop.buy(sale, "b", "k")) in ("sold_out", "unavailable")
        sweep()
    assert list(Order.objects.values_list("status", flat=True)) == ["expired"]
    assert_sound(sale)


def test_a_sale_that_is_opened_again_is_settled_again(shop):
    sale = shop.create_sale(2, starts_in_s=-60)
    move_end(shop, sale, seconds=-1)
    assert settlements(shop) == [2]
    move_end(shop, sale, hours=1)
    shop.pay(ordered(shop, sale, "a"))
    move_end(shop, sale, seconds=-1)
    assert settlements(shop) == [2, 1]


def test_the_console_hands_back_even_an_archived_sales_units(shop, client):
    client.force_login(User.objects.get(username="operator"))
    sale = shop.create_sale(3)
    console = f"/admin/inventory/sale/{sale}/console/"
    shop.pay(ordered(shop, sale, "a"))
    assert "Hand unsold units back" not in client.get(console).text
    shop.operate("POST", f"sales/{sale}/end")
    sweep(seconds=10), archive_sales(now=later(days=2))
    assert Sale.objects.get().archived_at
    assert "Hand unsold units back" in client.get(console).text
    after = client.post(f"{console}hand-back", follow=True).text
    assert "back to the shop: 2" in after
    assert "Hand unsold units back" not in after
    assert hand_back(shop, sale) == {"": 2}
    assert_sound(sale)
