"""A story is the events of one payment. It must end the same in any order, and with any repeats."""

import itertools
import time
from decimal import Decimal

import pytest

from loadtests.stand_ins.stripe import WEBHOOK_SECRET, StripeStandIn
from orders.models import Notice, Order, Payment, RefusedCallback
from seckill.features.refunds import notices
from seckill.features.refunds.notices import report_idle_reservations
from tests.providers import from_stripe, intent, session, sweep_orders
from tests.support import assert_sound, code, events, expire_all, later, metric, ordered

START = int(time.time()) - 100
CONVERTED = {"amount_subtotal": 10000, "amount_total": 10000, "source_currency": "usd"}
IN_YEN = {"amount_subtotal": 15000, "amount_total": 15000, "currency": "jpy"}


@pytest.fixture(autouse=True)
def hears_stripe(settings):
    settings.SECKILL_STRIPE_WEBHOOK_SECRET = [WEBHOOK_SECRET]


def completed(**more):
    usd = {"amount_subtotal": 10000, "amount_total": 10000, "currency": "usd"}
    return lambda shop, order: from_stripe(
        shop, "checkout.session.completed", session(order, **usd | more)
    )


def succeeded(amount, currency="usd"):
    return lambda shop, order: from_stripe(
        shop, "payment_intent.succeeded", intent(order, amount, currency=currency)
    )


def about_payment(event_type, second, **found):
    def send(shop, order):
        content = {"payment_intent": intent(order)["id"], "currency": "usd"} | found
        return from_stripe(shop, event_type, content, created=START + second)

    return send


def refunded(second, total, amount=10000, **more):
    facts = {"id": "ch_1", "amount": amount, "amount_refunded": total}
    return about_payment("charge.refunded", second, **facts, **more)


def refund(name, second, amount, status, made_at=None, **more):
    event_type = "refund.failed" if status == "failed" else "refund.created"
    facts = {"id": name, "amount": amount, "status": status, "created": START + (made_at or second)}
    return about_payment(event_type, second, **facts, **more)


def dispute(second, status, amount=10000, **more):
    event_type = "charge.dispute." + ("created" if status == "needs_response" else "closed")
    return about_payment(event_type, second, id="dp_1", amount=amount, status=status, **more)


def from_shop(kind, **data):
    return lambda shop, order: shop.pay(order, type=f"payment.{kind}", **{"amount": None} | data)


def discounted(cents, **more):
    details = {"amount_discount": cents, "amount_shipping": 0, "amount_tax": 0}
    return completed(amount_total=10000 - cents, total_details=details, **more)


PAID = {"status": "paid", "refund_due": False, "dispute": "", "state": "applied", "net": "100.00"}
PAID |= dict.fromkeys(("discount", "refunded", "failed_refund", "lost"), "0.00")
REFUNDED = {"status": "refunded", "state": "refunded", "refunded": "100.00", "net": "0.00"}
TAXED = from_shop("succeeded", amount="110", extra_amount="10")
STORIES = {
    "a refund fails": (
        [completed(), refunded(1, 10000), refund("re_1", 2, 10000, "failed", made_at=1)],
        {"refund_due": True, "failed_refund": "100.00"},
    ),
    "a refund fails, and is made again": (
        [completed(), refunded(1, 10000), refund("re_1", 2, 10000, "failed"), refunded(3, 10000)],
        REFUNDED,
    ),
    "one of two parts fails": (
        [completed(), refunded(1, 3000), refunded(2, 10000), refund("re_1", 3, 3000, "failed")],
        {"refund_due": True, "refunded": "70.00", "failed_refund": "30.00", "net": "30.00"},
    ),
    "a part is told twice, and fails": (
        [
            *(completed(), refunded(1, 3000), refund("re_1", 1, 3000, "succeeded")),
            refund("re_1", 2, 3000, "failed", made_at=1),
        ],
        {"refund_due": True, "failed_refund": "30.00"},
    ),
    "a dispute is lost": (
        [completed(), dispute(1, "needs_response"), dispute(2, "lost")],
        {"dispute": "lost", "lost": "100.00", "net": "0.00"},
    ),
    "a lost dispute is won after all": (
        [completed(), dispute(1, "needs_response"), dispute(2, "lost"), dispute(3, "won")],
        {"dispute": "won"},
    ),
    "a promotion code, and a refund": (
        [discounted(2000), succeeded(8000), refunded(1, 1000, 8000)],
        {"discount": "20.00", "refunded": "10.00", "net": "70.00"},
    ),
    "a promotion code, and the whole refunded": (
        [discounted(2000), succeeded(8000), refunded(1, 8000, 8000)],
        REFUNDED | {"discount": "20.00", "refunded": "80.00"},
    ),
    "a promotion code of 100%": (
        [discounted(10000, payment_intent=None, payment_status="no_payment_required")],
        {"discount": "100.00", "net": "0.00"},
    ),
    "a part is refunded in the buyer's currency": (
        [
            *(completed(**IN_YEN, currency_conversion=CONVERTED), succeeded(15000, "jpy")),
            refunded(1, 500, 15000, currency="jpy"),
        ],
        {"refunded": "3.33", "net": "96.67"},
    ),
    "only the charge knows the buyer's currency": (
        [completed(), refunded(1, 15000, 15000, currency="jpy")],
        REFUNDED,
    ),
    "a dispute in the buyer's currency": (
        [completed(), succeeded(15000, "jpy"), dispute(1, "lost", 7500, currency="jpy")],
        {"dispute": "lost", "lost": "50.00", "net": "50.00"},
    ),
    "a discount in the buyer's currency": (
        [
            completed(
                **IN_YEN | {"amount_total": 12000, "total_details": {"amount_discount": 3000}},
                currency_conversion=CONVERTED | {"amount_total": 8000},
            ),
            dispute(1, "lost", 6000, currency="jpy"),
        ],
        {"discount": "20.00", "dispute": "lost", "lost": "40.00", "net": "40.00"},
    ),
    "the shop's refund fails": (
        [
            from_shop("succeeded", amount="90", discount_amount="10"),
            from_shop("refunded", refund_id="a", amount="50"),
            from_shop("refunded", refund_id="b", amount="40"),
            from_shop("refund_failed", refund_id="b"),
        ],
        {"refund_due": True, "discount": "10.00", "refunded": "50.00", "failed_refund": "40.00"}
        | {"net": "40.00"},
    ),
    "a part has tax, and is told again without it": (
        [
            TAXED,
            from_shop("refunded", refund_id="a", amount="55", extra_amount="5"),
            from_shop("refunded", amount="55"),
        ],
        {"refunded": "55.00", "net": "50.00"},
    ),
    "a part with tax fails after the whole was refunded": (
        [TAXED, from_shop("refunded"), from_shop("refund_failed", amount="55", extra_amount="5")],
        {"refund_due": True, "refunded": "55.00", "failed_refund": "55.00", "net": "50.00"},
    ),
    "a refund names more tax than was paid": (
        [TAXED, from_shop("refunded", amount="55", extra_amount="30")],
        {"refunded": "55.00", "net": "55.00"},
    ),
    "the shop loses a dispute": (
        [
            from_shop("succeeded", amount="105.95", extra_amount="5.95"),
            from_shop("disputed"),
            from_shop("dispute_closed", outcome=" Lost"),
        ],
        {"dispute": "lost", "lost": "105.95", "net": "0.00"},
    ),
}


def ending_of(shop, order):
    found = shop.order(order["buyer"], order["id"]).json()
    (payment,) = shop.operate("GET", f"payments?order={order['id']}").json()["results"]
    assert payment["dispute"] == found["dispute"]
    amounts = ("discount", "refunded", "failed_refund", "lost")
    return {
        **{name: found[name] for name in ("status", "refund_due", "dispute")},
        **{name: payment[f"{name}_amount"] for name in amounts},
        "state": payment["state"],
    }


@pytest.mark.parametrize("name", STORIES)
def test_a_story_ends_the_same_in_every_order_and_after_repeats(shop, name):
    story, changes = STORIES[name]
    expected, tellings = PAID | changes, list(itertools.permutations(story))
    net = Decimal(expected.pop("net"))
    sale = shop.create_sale(len(tellings), price="100", currency="USD")
    last_told = 0
    for number, telling in enumerate(tellings):
        order = ordered(shop, sale, f"buyer-{number}")
        for _ in range(2):
            last_told = [{"id": last_told}, *events(shop, last_told)][-1]["id"]
            assert [code(send(shop, order)) for send in telling] == [200] * len(story)
            sweep_orders()
            assert ending_of(shop, order) == expected, [story.index(each) for each in telling]
        assert events(shop, last_told) == []  # The repeats were no news.
    report = shop.operate("GET", f"sales/{sale}/report").json()
    assert Decimal(report["net_revenue"]) == net * len(tellings)
    assert not (RefusedCallback.objects.exists())
    assert not (Notice.objects.filter(is_waiting=True).exists())
    assert_sound(sale)


@pytest.fixture
def order(shop):
    order = ordered(shop, shop.create_sale(1, price="100", currency="USD"), "a")
    yield order
    assert_sound(order["sale"])


def log_step(shop, order, *story):
    assert [code(send(shop, order)) for send in story] == [200] * len(story)


def test_a_failed_refund_is_shown_to_the_operator_until_it_is_made_good(shop, order, admin_client):
    log_step(shop, order, completed(), refunded(1, 10000), refund("re_1", 2, 10000, "failed"))
    *_, paid, refunded_event, due = events(shop)
    assert [each["type"] for each in (paid, refunded_event, due)] == [
        "order.paid",
        "order.refunded",
        "order.refund_due",
    ]
    assert paid["data"]["payment"]["payment_id"] == intent(order)["id"]
    assert (due["data"]["status"], due["data"]["payment"]["refunded_amount"]) == ("paid", "0.00")
    (owed,) = shop.operate("GET", "payments?owed=true").json()["results"]
    assert metric(shop, "seckill_refunds_due") == 1
    assert "whose refund failed" in admin_client.get("/admin/").text
    assert "A refund failed" in admin_client.get("/admin/orders/payment/?owed=true").text
    shop.operate("POST", f"payments/{owed['id']}/refunded")
    log_step(shop, order, refund("re_1", 2, 10000, "failed"))
    assert ending_of(shop, order) | {"net": "0.00"} == PAID | REFUNDED


def test_a_refund_that_fails_after_its_units_went_back_is_owed(shop, order):
    log_step(shop, order, completed(), refunded(1, 10000))
    shop.operate("POST", f"orders/{order['id']}/refund", {"reason": "-", "restock": True})
    log_step(shop, order, refund("re_1", 2, 10000, "failed"))
    assert Payment.objects.values_list("state", "reason").get() == ("refund_due", "refund_failed")
    assert Order.objects.values_list("status", "refund_due").get() == ("refunded", True)
    assert_sound(order["sale"])
    log_step(shop, order, refunded(3, 10000))
    assert ending_of(shop, order) | {"net": "0.00"} == PAID | REFUNDED


def test_the_failed_refund_of_a_late_payment_is_due_again(shop, order):
    shop.cancel("a", order["id"])
    log_step(shop, order, completed(), refunded(1, 10000), refund("re_1", 2, 10000, "failed"))
    assert Payment.objects.values_list("state", "reason").get() == ("refund_due", "late")
    assert [each["type"] for each in events(shop)].count("order.refund_due") == 2


def test_each_turn_of_a_dispute_is_an_event_and_in_the_timeline(shop, order, admin_client):
    log_step(shop, order, completed(), dispute(1, "needs_response"), dispute(2, "lost"))
    told = [each["data"] for each in events(shop) if each["type"] == "order.disputed"]
    assert [(each["dispute"], each["payment"]["lost_amount"]) for each in told] == [
        ("open", "0.00"),
        ("lost", "100.00"),
    ]
    assert (
        "Paid · Dispute lost" in admin_client.get(f"/admin/orders/order/{order['id']}/change/").text
    )


def test_an_amount_in_another_currency_is_never_compared_but_kept(shop, order):
    log_step(shop, order, completed(), dispute(1, "lost", 7500, currency="jpy"))
    assert "no rate to USD" in RefusedCallback.objects.get().reason
    refused = shop.pay(
        order, type="payment.refunded", payment_id=intent(order)["id"], amount=500, currency="JPY"
    )
    assert (code(refused), "is in USD" in refused.text) == ("invalid_request", True)
    assert ending_of(shop, order) | {"net": "100.00"} == PAID


def test_a_session_without_a_currency_is_acknowledged_and_kept_if_it_has_money(shop, order):
    log_step(shop, order, completed(currency=None, amount_total=None, amount_subtotal=None))
    assert not RefusedCallback.objects.exists()
    log_step(shop, order, completed(currency=None))
    assert "no currency" in RefusedCallback.objects.get().reason


def test_a_timely_payment_keeps_its_order_while_the_notice_of_its_shipping_waits(
    shop, order, monkeypatch
):
    log_step(shop, order, succeeded(10595))
    with monkeypatch.context() as busy:
        busy.setattr(notices, "_apply", lambda *arguments: None)
        log_step(shop, order, completed(amount_total=10595))
    assert expire_all() == 0
    sweep_orders()
    assert ending_of(shop, order) | {"net": "100.00"} == PAID


@pytest.mark.parametrize("is_captured", [True, False])
def test_reserved_money_extends_the_order_and_is_reported_if_it_is_left(shop, order, is_captured):
    reserved = intent(order, 10000, currency="usd", amount_received=0, amount_capturable=10000)
    from_stripe(shop, "payment_intent.amount_capturable_updated", reserved)
    assert shop.order("a", order["id"]).json()["pay_by"] > order["pay_by"]
    if is_captured:
        log_step(shop, order, succeeded(10000))
    expire_all()
    report_idle_reservations(now=later())
    assert ["is reserved" in each.reason for each in RefusedCallback.objects.all()] == (
        [] if is_captured else [True]
    )


def test_a_thin_event_is_kept_without_a_key_and_fetched_with_one(shop, order, start_provider):
    path = "/v1/payment_intents/pi_1"
    thin = {"data": None, "created": "2026-01-02T03:04:05.678Z", "related_object": {"url": path}}
    refused = from_stripe(shop, "v1.payment_intent.succeeded", None, **thin)
    assert code(refused) == "invalid_request"
    assert "SECKILL_STRIPE_API_KEY" in RefusedCallback.objects.get().reason
    assert code(from_stripe(shop, "v1.billing.meter.no_meter_found", None, **thin)) == 200
    stripe = start_provider(StripeStandIn)
    assert "No such object" in from_stripe(shop, "v1.payment_intent.succeeded", None, **thin).text
    stripe.objects[path], stripe.status = intent(order, 10000, currency="usd"), 500
    assert code(from_stripe(shop, "v1.payment_intent.succeeded", None, **thin)) == "unavailable"
    stripe.status = 0
    assert code(from_stripe(shop, "v1.payment_intent.succeeded", None, **thin)) == 200
    assert shop.order("a", order["id"]).json()["paid_at"] == "2026-01-02T03:04:05.678000Z"
