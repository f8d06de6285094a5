"""An operator's refund does what they meant, or asks. It never takes the wrong payment."""

import pytest
from django.contrib.auth.models import Permission, User

from orders.models import Notice, Order, Payment
from seckill.features.refunds.tests.desk import Form, act, standing
from tests.support import code, ordered

UNTOUCHED = ("paid", 0, 0, "0.00")


def report(shop, order, *names):
    found = shop.operate("GET", f"sales/{order['sale']}/report").json()
    return tuple(found[name] for name in names)


def buttons(client, order):
    return list(client.get(f"/admin/orders/order/{order['id']}/change/").context["acts"])


@pytest.fixture
def shirts(shop):
    order = ordered(shop, shop.create_sale(3, price="59.90", per_buyer_limit=3), "a", quantity=3)
    shop.pay(order, payment_id="good")
    return order


@pytest.mark.parametrize(
    ("news", "owed"),
    [
        ([{"payment_id": "bad"}], "179.70 CNY · The order was already paid"),
        ([{"payment_id": "bad", "amount": "5"}], "5.00 CNY · Wrong amount"),
        ([{"payment_id": "bad", "currency": "USD"}], "179.70 USD · Wrong currency"),
        (
            [
                {"payment_id": "bad"},
                {"payment_id": "bad", "type": "payment.refunded", "amount": 79},
            ],
            "100.70 CNY · The order was already paid",
        ),
    ],
)
def test_the_action_on_a_refund_due_settles_only_what_is_owed(shop, client, shirts, news, owed):
    clerk = User.objects.create_user("clerk", is_staff=True)
    clerk.user_permissions.set(
        Permission.objects.filter(codename__in=["view_order", "refund_order"])
    )
    client.force_login(clerk)
    for each in news:
        shop.pay(shirts, **each)
    assert buttons(client, shirts) == ["settle"]
    assert "A refund is due on this order" in Form(client, shirts, "refund").send()
    form, (good, bad) = Form(client, shirts, "settle"), Payment.objects.order_by("pk")
    assert f"bad · {owed}" in form.page.text
    assert "No refund is due" in form.send(payment=good.pk)
    assert "stay as they are" in form.send(payment=bad.pk)
    assert "Refunded what was owed of bad: Ticket 7" in form.send()
    assert "already been done" in form.send_again()
    bad.refresh_from_db()
    assert (bad.state, bad.refunded_amount) == ("refunded", bad.amount)
    assert (standing(shirts), buttons(client, shirts)) == (UNTOUCHED, ["refund"])


def test_a_late_payment_is_settled_from_its_orders_page(shop, admin_client):
    order = ordered(shop, shop.create_sale(1), "a")
    shop.cancel("a", order["id"]), shop.pay(order)
    assert "settle" in buttons(admin_client, order)
    form = Form(admin_client, order, "settle")
    form.send(payment=Payment.objects.get().pk), form.send()
    assert Order.objects.values_list("status", "refund_due").get() == ("cancelled", False)


def test_settling_a_failed_part_refunds_that_part_with_its_tax(shop, admin_client, three):
    act(shop, three, "refund", quantity=1, extra_amount="2")
    shop.pay(three, type="payment.refund_failed", amount="102")
    assert code(act(shop, three, "refund")) == "invalid_transition"
    form = Form(admin_client, three, "settle")
    assert "102.00 CNY of payment" in form.send(payment=Payment.objects.get().pk)
    form.send()
    assert standing(three) == ("paid", 1, 0, "102.00")
    assert report(shop, three, "net_revenue", "refunds_due") == ("200.00", 0)


def test_the_api_refunds_an_order_with_a_refund_due_only_if_its_payment_is_named(shop, shirts):
    route = f"payments/{shop.pay(shirts, payment_id='twice').json()['id']}/refunded"
    for body, refusal in [
        ({}, "invalid_transition"),
        ({"amount": "179.70", "restock": True}, "invalid_transition"),
        ({"payment_id": "twice"}, "invalid_request"),
    ]:
        refused = act(shop, shirts, "refund", **body)
        assert (code(refused), route in refused.json()["detail"]) == (refusal, True)
    assert standing(shirts) == UNTOUCHED
    assert act(shop, shirts, "refund", payment_id="good").json()["refund_due"]
    assert standing(shirts) == ("refunded", 3, 0, "179.70")


def test_an_amount_returns_the_units_that_it_is_the_price_of(shop, shirts):
    refused = act(shop, shirts, "refund", amount="50", restock=True)
    assert (list(refused.json()["errors"]), standing(shirts)) == (["quantity"], UNTOUCHED)
    act(shop, shirts, "refund", amount="59.90", restock=True)
    assert standing(shirts) == ("paid", 1, 1, "59.90")
    assert report(shop, shirts, "refunds", "partial_refunds") == ("0.00", "59.90")
    act(shop, shirts, "refund", amount="59.90", restock=True)
    for _ in range(2):  # Only one unit is left, so any amount means that one.
        assert code(act(shop, shirts, "refund", amount="50", restock=True)) == 200
        assert standing(shirts) == ("refunded", 3, 3, "169.80")
    assert report(shop, shirts, "refunds", "net_revenue") == ("169.80", "9.90")


def test_so_does_an_amount_for_an_order_that_is_already_refunded(shop, shirts):
    shop.pay(shirts, payment_id="good", type="payment.refunded")
    assert code(act(shop, shirts, "refund", amount="50", restock=True)) == "invalid_request"
    act(shop, shirts, "refund", amount="59.90", restock=True)
    assert standing(shirts) == ("refunded", 3, 1, "179.70")


@pytest.mark.parametrize("first", [{"quantity": 1}, {"amount": "59.90"}, None])
def test_returning_the_units_after_a_part_records_no_more_money(shop, admin_client, shirts, first):
    if first:
        act(shop, shirts, "refund", **first)
    else:
        shop.pay(shirts, payment_id="good", type="payment.refunded", amount="59.90")
    assert list(act(shop, shirts, "refund", restock=True).json()["errors"]) == ["quantity"]
    form = Form(admin_client, shirts, "refund")
    assert "Refunded so far: 59.90 CNY" in form.page.text
    assert [each.detail for each in form.page.context["form"].earlier()] == ["59.90 CNY"]
    shown = form.send(restock="on")
    assert ("No money is recorded" in shown, "go back on sale: 1." in shown) == (True, True)
    assert standing(shirts)[2] == 0
    form.send()
    assert "already been done" in Form(admin_client, shirts, "refund").send(restock="on")
    assert (standing(shirts), Notice.objects.count()) == (("paid", 1, 1, "59.90"), 1)


def test_returning_the_units_after_a_goodwill_refund_asks_how_many(shop, admin_client, shirts):
    act(shop, shirts, "refund", amount="10")
    form = Form(admin_client, shirts, "refund")
    assert "No unit counts as refunded" in form.send(restock="on")
    form.send(quantity="2", amount="0"), form.send()
    assert standing(shirts) == ("paid", 2, 2, "10.00")


def test_a_confirmation_holds_only_for_the_order_and_the_values_shown(shop, admin_client, shirts):
    form = Form(admin_client, shirts, "refund")
    assert "179.70 CNY of payment good" in form.send()
    assert "you changed the form" in form.send(quantity="1")
    assert standing(shirts) == UNTOUCHED
    act(shop, shirts, "refund", quantity=1)
    shown = form.send()
    assert ("changed meanwhile" in shown, "Refunded in all: 119.80" in shown) == (True, True)
    assert standing(shirts) == ("paid", 1, 0, "59.90")
    assert "Done." in form.send()
    assert standing(shirts) == ("paid", 2, 0, "119.80")


@pytest.fixture
def taxed(shop):
    order = ordered(shop, shop.create_sale(2, price="1000", per_buyer_limit=2), "a", quantity=2)
    shop.pay(order, amount="2200", extra_amount="200")
    return order


@pytest.mark.parametrize("body", [{"amount": "1100"}, {"quantity": 1}])
def test_a_refunds_tax_is_neither_revenue_nor_a_unit(shop, taxed, body):
    act(shop, taxed, "refund", extra_amount="100", restock=True, **body)
    shop.pay(taxed, type="payment.refunded", amount="1100")  # A provider does not name the tax.
    assert standing(taxed) == ("paid", 1, 1, "1100.00")
    assert report(shop, taxed, "net_revenue") == ("1000.00",)
    assert code(act(shop, taxed, "refund", extra_amount="101")) == "invalid_request"
    act(shop, taxed, "refund", extra_amount="100")
    act(shop, taxed, "refund", amount="900")
    assert standing(taxed) == ("paid", 1, 1, "2100.00")
    assert report(shop, taxed, "net_revenue") == ("100.00",)


def test_a_refund_with_more_tax_than_money_is_refused(shop, taxed):
    body = {"amount": "50", "extra_amount": "51"}
    for refused in (
        act(shop, taxed, "refund", **body),
        shop.pay(taxed, type="payment.refunded", **body),
    ):
        assert (code(refused), "extra_amount" in refused.text) == ("invalid_request", True)
