"""Payments and refunds that an operator records."""

import csv
import io
import re

import pytest

from orders.models import Payment
from tests.support import (
    assert_sound,
    code,
    events,
    expire_all,
    left,
    lose,
    ordered,
    sweep,
    tamper,
    win,
    win_soon,
)


def act(shop, order, name, key=None, **body):
    headers = shop.as_operator() | ({"Idempotency-Key": key} if key else {})
    path = f"/api/v1/operator/orders/{order['id']}/{name}"
    return shop.post(path, json={"reason": "Ticket 7"} | body, headers=headers)


def standing(answer):
    """The order's status and refunded units, the units on sale, and the money given back."""
    order = answer.raise_for_status().json()
    given_back = f"{Payment.objects.get().refunded_amount:.2f}"
    assert_sound(order["sale"])
    return order["status"], order["refunded_quantity"], left(order["sale"]), given_back


@pytest.fixture
def three(shop):
    """Three units at 100.00 each, paid with 5.95 of shipping."""
    order = ordered(shop, shop.create_sale(3, price="100", per_buyer_limit=3), "a", quantity=3)
    shop.pay(order, amount="305.95", extra_amount="5.95")
    return order


def test_units_are_refunded_and_returned_one_by_one(shop, three):
    steps = [
        ({"quantity": 1, "restock": True}, ("paid", 1, 1, "100.00")),
        ({"quantity": 1, "amount": "90"}, ("paid", 2, 1, "190.00")),
        ({"quantity": 0, "restock": True}, ("paid", 2, 2, "190.00")),
        ({"quantity": 1}, ("refunded", 3, 2, "305.95")),
        ({"quantity": 1, "restock": True}, ("refunded", 3, 3, "305.95")),
        ({"restock": True}, ("refunded", 3, 3, "305.95")),
    ]
    assert [standing(act(shop, three, "refund", **body)) for body, _ in steps] == [
        expected for _, expected in steps
    ]
    *_, first, second, last = events(shop)
    assert [each["type"] for each in (first, second, last)] == [
        *["order.partly_refunded"] * 2,
        "order.refunded",
    ]
    assert (first["data"]["actor"], first["data"]["payment"]["refunded_amount"]) == (
        "operator",
        "100.00",
    )


def test_a_returned_unit_no_longer_counts_against_the_limit_even_after_a_rebuild(shop):
    sale = shop.create_sale(9, per_buyer_limit=3)
    order = ordered(shop, sale, "a", quantity=3)
    shop.pay(order), act(shop, order, "refund", quantity=1, restock=True)
    lose(sale)
    sweep()
    tamper(sale, ready_ms=0)
    assert code(shop.buy(sale, "a", "two more", quantity=2)) == "limit_reached"
    win(shop, sale, "a", "one more")
    assert_sound(sale)


def test_the_amount_is_recorded_as_given_and_the_providers_report_does_not_add_to_it(shop, three):
    for _ in range(2):
        assert standing(act(shop, three, "refund", amount="300.00")) == ("refunded", 3, 0, "300.00")
    assert shop.pay(three, type="payment.refunded").json()["refunded_amount"] == "300.00"
    assert standing(act(shop, three, "refund", amount=5.95)) == ("refunded", 3, 0, "305.95")


def test_a_key_or_a_form_refunds_a_part_once_even_if_redis_forgets(
    shop, three, admin_client, redis
):
    for _ in range(2):
        assert standing(act(shop, three, "refund", "k", amount="10,50")) == ("paid", 0, 0, "10.50")
        redis.delete(*redis.keys("seckill:once:*"))
    page = f"/admin/orders/order/{three['id']}/act/refund/"
    key = re.search(r'name="key" value="(\w+)"', admin_client.get(page).text)[1]
    for _ in range(2):
        admin_client.post(page, {"reason": "-", "quantity": "1", "amount": " ２０ ", "key": key})
    assert standing(shop.order("a", three["id"])) == ("paid", 1, 0, "30.50")


@pytest.mark.parametrize(
    "body",
    [
        *({"quantity": value} for value in (4, -1, 1.5, "many")),
        *({"amount": value} for value in ("305.96", "1.001", "-1", "NaN", [])),
    ],
    ids=ascii,
)
def test_a_refund_that_cannot_be_names_its_field_and_changes_nothing(shop, three, body):
    refused = act(shop, three, "refund", restock=True, **body)
    assert (code(refused), list(refused.json()["errors"])) == ("invalid_request", list(body))
    assert standing(shop.order("a", three["id"])) == ("paid", 0, 0, "0.00")


def test_the_report_and_the_export_have_the_net_revenue(shop, three, admin_client):
    act(shop, three, "refund", quantity=1)
    report = shop.operate("GET", f"sales/{three['sale']}/report").json()
    assert (report["revenue"], report["net_revenue"]) == ("300.00", "200.00")
    assert report["variants"][0]["net_revenue"] == "200.00"
    form = {"action": "export", "_selected_action": three["id"]}
    export = b"".join(admin_client.post("/admin/orders/order/", form).streaming_content)
    (row,) = csv.DictReader(io.StringIO(export.decode("utf-8-sig")))
    assert (row["refunded_quantity"], row["net_revenue"]) == ("1", "200.00")


def test_money_that_came_another_way_pays_an_order_once(shop, admin_client):
    sale = shop.create_sale(2)
    order, other = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    for _ in range(2):
        assert act(shop, order, "pay", payment_id=" bank 1").json()["status"] == "paid"
    (paid,) = [each["data"] for each in events(shop) if each["type"] == "order.paid"]
    assert (paid["actor"], paid["payment"]["provider"]) == ("operator", "operator")
    assert code(act(shop, order, "pay", payment_id="bank 2")) == "invalid_transition"
    assert code(act(shop, other, "pay", payment_id="bank 1")) == "idempotency_key_reused"
    admin_client.post(
        f"/admin/orders/order/{other['id']}/act/pay/", {"reason": "-", "payment_id": "2"}
    )
    assert "Paid by 2" in admin_client.get(f"/admin/orders/order/{other['id']}/change/").text
    assert Payment.objects.count() == 2
    assert_sound(sale)


@pytest.mark.parametrize("is_taken", [False, True])
def test_it_revives_an_expired_order_only_if_the_unit_is_free(shop, is_taken):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    expire_all()
    if is_taken:
        win_soon(shop, sale, "b")
    answer = act(shop, order, "pay", payment_id="bank 1")
    assert (code(answer), Payment.objects.count()) == (
        ("invalid_transition", 0) if is_taken else (200, 1)
    )
    assert_sound(sale)
