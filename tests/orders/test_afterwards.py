"""The event feed, the report, and erasing a buyer."""

import threading

import pytest
from django.db import connection, transaction

from loadtests.shop import wait_for
from orders import outbox
from orders.actions import cancel_order
from orders.models import Event, Order
from orders.reconciliation.sweep import archive_sales
from seckill.api.pagination import Feed
from tests import support
from tests.support import (
    assert_sound,
    code,
    events,
    expire_all,
    later,
    lose,
    ordered,
    place,
    sweep,
    win,
)

NAME = 'Zoë "Z" Müller'


def test_the_feed_never_passes_an_event_that_commits_late(shop, monkeypatch):
    monkeypatch.setattr(Feed, "page_size", 2)
    slow, quick = (ordered(shop, shop.create_sale(1), buyer) for buyer in "ab")
    written, may_commit = threading.Event(), threading.Event()

    @transaction.atomic
    def cancel_slowly():
        cancel_order(order=Order.objects.get(pk=slow["id"]))
        written.set()
        may_commit.wait()

    cancelling = support.in_thread(cancel_slowly)
    written.wait()
    shop.pay(quick)
    seen = events(shop)
    may_commit.set()
    cancelling.result()
    assert [event["type"] for event in seen] == ["order.created", "order.created", "order.paid"]
    assert seen[0]["data"] == slow  # As it then was.
    assert [event["type"] for event in events(shop, after=seen[-1]["id"])] == ["order.cancelled"]
    assert set(Event.objects.values_list("state", flat=True)) == {"unsent"}
    shop.pay(quick, payment_id="twice")
    outbox.forget_old_events(now=later(days=8))
    assert events(shop) == []


def test_the_openapi_document_describes_each_webhook(shop):
    document = shop.get("/api/schema").json()
    ordered(shop, shop.create_sale(1), "a")
    (event,) = events(shop)
    assert document["x-webhooks"].keys() == outbox.TYPES.keys() | outbox.SALE_TYPES.keys()
    schemas = document["components"]["schemas"]
    assert event.keys() == schemas["Event"]["properties"].keys()
    assert event["data"].keys() <= schemas["EventData"]["properties"].keys()


def test_orders_and_payments_are_found_by_change_and_by_order(shop):
    sale = shop.create_sale(2)
    first, second = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    shop.pay(second)
    since = later(seconds=0).isoformat()  # Its plus is sent as it is.
    payment = shop.pay(first).json()
    assert [
        row["id"] for row in shop.operate("GET", f"orders?updated_since={since}").json()["results"]
    ] == [first["id"]]
    assert shop.operate("GET", f"payments?order={first['id']}").json()["results"] == [payment]


def test_the_report_outlasts_redis(shop, other_shop, admin_client):
    sale = shop.create_sale({"A": 3, "B": 1}, starts_in_s=-100)
    paid, refunded, _ = (ordered(shop, sale, buyer, sku="A") for buyer in "abc")
    part = ordered(other_shop, sale, "d", sku="B")
    other_shop.buy(sale, "e", "k", sku="B")
    for order in (paid, refunded, part):
        shop.pay(order)
    shop.pay(refunded, type="payment.refunded"), shop.pay(part, type="payment.refunded", amount=1)
    shop.pay(paid, payment_id="twice")
    expire_all()
    shop.operate("POST", f"sales/{sale}/end")
    sweep(minutes=1)
    archive_sales(now=later(days=2))

    def report():
        return shop.operate("GET", f"sales/{sale}/report").json()

    wait_for(lambda: report()["requests"] == {"accepted": 4, "sold_out": 1}, every=0.2)
    money = {"revenue": "19.80", "refunds": "9.90", "partial_refunds": "1.00", "refunds_due": 1}
    assert report().items() >= (money | {"conversion": 0.75, "sold": 3}).items()
    assert report()["seconds_to_sell_out"] >= 100
    assert [each["orders"]["expired"] for each in (report(), *report()["variants"])] == [1, 1, 0]
    assert "19.80" in admin_client.get(f"/admin/inventory/sale/{sale}/report/").text


def everything_stored(redis):
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        cursor.execute(" UNION ALL ".join(f"SELECT row::text FROM {name} row" for name in tables))
        rows = cursor.fetchall()
    readers = {
        b"hash": redis.hgetall,
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"string": redis.get,
    }
    keys = list(redis.scan_iter("seckill:*", count=1000))
    return repr([rows, keys, [readers.get(redis.type(key), repr)(key) for key in keys]])


def erase(shop, buyer=NAME):
    return shop.operate("POST", "buyers/erase", {"buyer": buyer, "lift_block": True})


def test_erasing_removes_the_name_and_keeps_the_counts_and_the_money(shop, redis):
    over, live, room = shop.create_sale(5), shop.create_sale(5), shop.create_sale(1, entry="queue")
    paid, other = ordered(shop, over, NAME, reference="For Müller"), ordered(shop, over, "other")
    shop.pay(paid)
    events(shop)  # So that some events are unpacked, and the later ones are not.
    cancelled = ordered(shop, live, NAME)
    headers = shop.as_operator() | {"Idempotency-Key": "k"}
    shop.post(
        f"/api/v1/operator/orders/{cancelled['id']}/cancel",
        json={"reason": "Müller asked"},
        headers=headers,
    )
    place(shop, room, NAME), place(shop, room, "other")
    shop.operate("POST", "blocks", {"buyer": NAME})
    shop.operate("POST", f"sales/{over}/end")
    assert "ller" in everything_stored(redis)
    assert [erase(shop).json() for _ in range(2)] == [
        {"orders": 2, "found": True, "block_lifted": True},
        {"orders": 0, "found": False, "block_lifted": False},
    ]
    assert "ller" not in everything_stored(redis)
    assert shop.get("/api/v1/orders", headers=shop.as_buyer(NAME)).json()["results"] == []
    assert shop.operate("GET", f"sales/{over}/report").json()["revenue"] == "9.90"
    assert (place(shop, room, "other")["position"], win(shop, over, "other")) == (2, other["id"])
    assert [event["data"]["amount"] for event in events(shop)] == ["9.90"] * 5
    for step in (
        lambda: None,
        lambda: shop.operate(
            "POST", f"orders/{paid['id']}/refund", {"reason": "r", "restock": True}
        ),
        lambda: (lose(over), sweep()),
    ):
        step()
        assert_sound(over)
    assert_sound(live)


@pytest.mark.parametrize("holding", ["claim", "unpaid in an ended sale", "paid"])
def test_erasing_is_refused_while_the_buyer_holds_units_in_a_live_sale(shop, holding):
    sale = shop.create_sale(5)
    order = (win if holding == "claim" else ordered)(shop, sale, NAME)
    if holding == "paid":
        shop.pay(order)
    else:
        shop.operate("POST", f"sales/{sale}/end")
    assert code(erase(shop)) == "invalid_transition"
    assert_sound(sale)
