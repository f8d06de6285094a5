"""Payments and refunds that an operator records."""

import csv
import io
import re

import pytest
from django.utils import timezone

from inventory.models import Sale, Variant
from orders.models import Order, Payment
from seckill.features.refunds.tests import desk
from seckill.features.refunds.tests.desk import Form, act
from tests.support import (
    assert_sound,
    code,
    events,
    expire_all,
    lose,
    ordered,
    sweep,
    tamper,
    win,
)


def standing(answer):
    return desk.standing(answer.raise_for_status().json())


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


@pytest.mark.parametrize(
    "body",
    [
        *({"quantity": value} for value in (4, -1, 1.5, "many")),
        *({"amount": value} for value in ("305.96", "1.001", "-1", "NaN", [])),
        *({"extra_amount": value} for value in ("5.96", "1.001", "x")),
        {"payment_id": "another"},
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


@pytest.fixture
def expired(shop):
    order = ordered(shop, shop.create_sale(2), "a")
    expire_all()
    return order


OBSTACLES = {
    "is paused": lambda shop, sale: shop.operate("POST", f"sales/{sale}/pause"),
    "has ended the sale": lambda shop, sale: shop.operate("POST", f"sales/{sale}/end"),
    "is archived": lambda shop, sale: Sale.objects.update(archived_at=timezone.now()),
    "is blocked": lambda shop, sale: shop.operate("POST", "blocks", {"buyer": "a"}),
    "are waiting": lambda shop, sale: (
        [ordered(shop, sale, buyer) for buyer in "bc"],
        Variant.objects.update(has_waiters=True),
    ),
    "no longer on sale": lambda shop, sale: [ordered(shop, sale, buyer) for buyer in "bc"],
    "are no longer on sale": lambda shop, sale: [win(shop, sale, buyer) for buyer in "bc"],
    "limit": lambda shop, sale: ordered(shop, sale, "a", "again"),
    "pass the limit": lambda shop, sale: win(shop, sale, "a", "again"),  # Only Redis knows yet.
    "was cancelled": lambda shop, sale: Order.objects.update(status="cancelled"),
}


@pytest.mark.parametrize("cause", OBSTACLES)
def test_money_that_cannot_revive_its_order_is_kept_as_owed_with_the_cause(shop, expired, cause):
    OBSTACLES[cause](shop, expired["sale"])
    for _ in range(2):
        answer = act(shop, expired, "pay", payment_id="bank 1")
        assert code(answer) == "invalid_transition"
        assert re.match(
            f"The payment was recorded, and is owed back.*{cause}", answer.json()["detail"]
        )
    assert Payment.objects.values_list("state", "reason").get() == ("refund_due", "late")
    assert [each["type"] for each in events(shop)].count("order.refund_due") == 1
    assert Order.objects.get(pk=expired["id"]).refund_due


def test_the_admin_says_so_too_and_the_money_pays_once_the_cause_is_gone(
    shop, expired, admin_client
):
    shop.operate("POST", f"sales/{expired['sale']}/pause")
    shown = Form(admin_client, expired, "pay").send(payment_id="bank 1")
    assert (
        "was recorded, and is owed back, since it cannot pay the order. The sale is paused."
        in shown
    )
    assert "Done." not in shown
    assert_sound(expired["sale"])
    shop.operate("POST", f"sales/{expired['sale']}/resume")
    order = act(shop, expired, "pay", payment_id="bank 1").json()
    assert (order["status"], order["refund_due"], Payment.objects.count()) == ("paid", False, 1)
    assert_sound(expired["sale"])


def test_money_that_was_given_back_pays_no_order(shop, expired):
    shop.operate("POST", f"sales/{expired['sale']}/pause")
    act(shop, expired, "pay", payment_id="bank 1")
    shop.operate("POST", f"payments/{Payment.objects.get().pk}/refunded")
    shop.operate("POST", f"sales/{expired['sale']}/resume")
    assert "has been refunded" in act(shop, expired, "pay", payment_id="bank 1").json()["detail"]


def test_it_revives_an_expired_order_whose_unit_is_free(shop, expired):
    assert act(shop, expired, "pay", payment_id="bank 1").json()["status"] == "paid"
    assert_sound(expired["sale"])
