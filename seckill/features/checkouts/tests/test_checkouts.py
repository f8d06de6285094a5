"""Opening and closing checkouts, at the providers' stand-ins. No real service is reached."""

import contextlib
import time
from datetime import timedelta
from functools import partial
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import transaction
from django.utils import timezone

from conftest import ORIGIN
from loadtests.shop import wait_for
from loadtests.stand_ins.alipay import AlipayStandIn
from loadtests.stand_ins.base import as_json, keys_of
from loadtests.stand_ins.stripe import StripeStandIn
from loadtests.stand_ins.wechatpay import WeChatPayStandIn
from orders import lifecycle, transitions
from orders.audit import audit_sale
from orders.models import Checkout, Order, Payment, RefusedCallback
from seckill.features.checkouts import opening
from seckill.features.checkouts.closer import Closer
from seckill.features.checkouts.providers import BY_NAME
from seckill.management.startup import check_configuration
from seckill.preflight import services
from tests import support
from tests.providers import (
    STAND_INS,
    ask_providers,
    cancel_as_buyer,
    cancel_as_operator,
    link,
    pass_deadlines,
    run_beat,
    status,
    sweep_orders,
    visited,
)
from tests.support import assert_sound, at_once, code, in_thread, later, left, metric, ordered


@pytest.mark.parametrize("device", ["desktop", "mobile"])
def test_a_checkout_is_for_the_orders_own_price_and_quantity(shop, provider, device):
    variants = [{"sku": "S", "price": "9.90", "stock": 1}, {"sku": "L", "price": "25", "stock": 3}]
    title = "键盘 & 鼠标 = 🎁/" * 9
    sale = shop.create_sale({}, variants=variants, per_buyer_limit=3, title=title, currency="RMB")
    order = ordered(shop, sale, "a", sku="L", quantity=3)
    opened = shop.checkout("a", order["id"], device=device).json()
    assert opened["provider"] == provider.name
    assert (opened["expires_at"] == order["pay_by"]) == (provider.name != "alipay")
    assert ("qr_code" in opened) == (provider.name == "wechatpay" and device == "desktop")
    assert provider.visit(opened["url"]).minor_units == 7500
    assert provider.pay(opened["url"])
    assert (status(order), Payment.objects.get().provider) == ("paid", provider.name)
    calls = len(provider.calls)
    run_beat()
    assert (Checkout.objects.get().state, len(provider.calls)) == ("paid", calls)
    assert code(shop.checkout("a", order["id"])) == "invalid_transition"
    assert_sound(sale)


def test_a_double_click_and_a_second_device_get_the_same_checkout(
    shop, other_shop, provider, order
):
    provider.before = lambda call: time.sleep(0.3)
    urls = at_once(*(partial(link, gate, order) for gate in (shop, other_shop, shop, other_shop)))
    other_shop.headers["User-Agent"] = "Mozilla/5.0 (iPhone) Mobile/15E148"
    assert {*urls} == {link(other_shop, order)}
    assert (Checkout.objects.count(), len(provider.calls)) == (1, provider.name != "alipay")


def test_with_every_notification_lost_a_buyer_who_paid_keeps_the_order(shop, provider, order):
    provider.loses_notification = lambda: True
    assert provider.pay(link(shop, order))
    pass_deadlines()
    assert (status(order), left(order["sale"])) == ("paid", 0)
    provider.loses_notification = lambda: False
    provider.notify(*provider.trades.values())
    assert (Payment.objects.get().state, RefusedCallback.objects.count()) == ("applied", 0)


def test_a_lost_notification_is_found_before_the_deadline_too(shop, provider, order):
    provider.loses_notification, url = lambda: True, link(shop, order)
    run_beat()
    assert provider.pay(url)
    run_beat()
    assert status(order) == "paid"


def test_an_order_expires_only_once_nobody_can_pay_for_it(shop, provider, order):
    url = visited(shop, provider, order)
    assert (support.expire_all(), status(order)) == (0, "pending_payment")
    assert code(shop.checkout("a", order["id"])) == "invalid_transition"
    run_beat()
    assert (status(order), left(order["sale"]), provider.pay(url)) == ("expired", 1, False)


@pytest.mark.parametrize("cancel", [cancel_as_buyer, cancel_as_operator])
@pytest.mark.parametrize("has_paid", [False, True])
def test_a_cancellation_asks_first(shop, provider, order, cancel, has_paid):
    provider.loses_notification, url = lambda: True, visited(shop, provider, order)
    assert not has_paid or provider.pay(url)
    outcome = code(cancel(shop, order)), status(order), provider.pay(url)
    assert outcome == (
        ("invalid_transition", "paid", False) if has_paid else (200, "cancelled", False)
    )


def test_a_cancellation_with_a_last_slash_closes_the_checkout_too(shop, stripe, order):
    url = link(shop, order)
    cancelled = shop.post(f"/api/v1/orders/{order['id']}/cancel/", headers=shop.as_buyer("a"))
    assert (code(cancelled), stripe.pay(url)) == (200, False)


def test_a_stranger_can_neither_open_nor_close_a_checkout(shop, stripe, order):
    url = link(shop, order)
    for order_id in (order["id"], "9" * 19):
        assert code(shop.checkout("b", order_id)) == code(shop.cancel("b", order_id)) == "not_found"
    assert code(shop.post(f"/api/v1/orders/{order['id']}/checkout")) == "unauthenticated"
    assert stripe.pay(url)


def test_a_provider_that_is_down_holds_only_its_own_orders_and_is_reported(
    shop, provider, order, admin_client
):
    other = ordered(shop, shop.create_sale(1), "b")
    provider.loses_notification = lambda: True
    assert provider.pay(link(shop, order))
    provider.status = 503
    assert code(cancel_as_buyer(shop, order)) == "unavailable"
    pass_deadlines()
    assert (status(order), status(other)) == ("pending_payment", "expired")
    assert metric(shop, "seckill_checkouts_failing", provider=provider.name) == 1
    for page in (
        "",
        f"inventory/sale/{order['sale']}/console/live",
        f"orders/order/{order['id']}/change/",
    ):
        assert "HTTP 503" in admin_client.get(f"/admin/{page}").text
    provider.status = 0
    run_beat()
    assert (status(order), metric(shop, "seckill_checkouts_failing")) == ("paid", 0)


def test_a_frozen_provider_keeps_no_other_provider_and_no_buyer_waiting(
    shop, stripe, start_provider
):
    wechat, sale = start_provider(WeChatPayStandIn), shop.create_sale(99)
    stuck = [ordered(shop, sale, f"b{number}") for number in range(20)]
    late, free, cancelled = (ordered(shop, sale, buyer) for buyer in "xyz")
    link(shop, late, provider="stripe")
    stripe.thawed.clear()
    clicks = [in_thread(partial(link, shop, each, provider="stripe")) for each in stuck]
    wait_for(lambda: len(stripe.calls) == 1 + len(stuck))
    assert link(shop, free, provider="WeChat Pay") != link(shop, cancelled, provider="wechatpay")
    assert code(cancel_as_buyer(shop, cancelled)) == 200
    Order.objects.filter(buyer__in="xy").update(pay_by=timezone.now())
    sweep_orders()
    with contextlib.closing(Closer()) as closer:
        wait_for(lambda: (closer.run(), sweep_orders(), status(free) == "expired")[-1])
        assert (status(late), wechat.limited) == ("pending_payment", 0)
        stripe.thawed.set()
        wait_for(lambda: (closer.run(), sweep_orders(), status(late) == "expired")[-1])
    assert len({click.result() for click in clicks}) == len(stuck)
    assert_sound(sale)


def test_two_beats_together_stay_within_the_rate_limit(shop, stripe, monkeypatch):
    monkeypatch.setattr("seckill.features.checkouts.closer.LEASE", timedelta(hours=1))
    sale = shop.create_sale(60)
    for number in range(60):
        link(shop, ordered(shop, sale, f"b{number}"))
    Order.objects.update(pay_by=timezone.now())
    sweep_orders()
    stripe.calls, started = [], time.monotonic()

    def beat():
        with contextlib.closing(Closer()) as closer:
            wait_for(lambda: closer.run() or not Checkout.objects.exclude(ask_at=None).exists(), 60)

    at_once(beat, beat)
    assert len(stripe.calls) == 60
    assert stripe.calls[-1][0] - started >= 59 / BY_NAME["stripe"].calls_per_s


def test_after_a_429_the_next_call_waits_as_long_as_it_is_told(shop, stripe, order):
    link(shop, order)
    api, refusal = stripe.api, as_json(429, {})._replace(headers={"Retry-After": "2"})
    stripe.api = lambda call: refusal if len(stripe.calls) == 2 else api(call)
    support.expire_all()
    with contextlib.closing(Closer()) as closer:
        wait_for(lambda: (sweep_orders(), closer.run(), status(order) == "expired")[-1])
    assert stripe.calls[2][0] - stripe.calls[1][0] >= 2


def test_a_link_is_not_handed_out_if_its_order_was_cancelled_meanwhile(shop, stripe, order):
    def cancel_once(call):
        stripe.after = lambda call: None
        assert code(cancel_as_buyer(shop, order)) == 200

    stripe.after = cancel_once
    assert code(shop.checkout("a", order["id"])) == "invalid_transition"
    assert Checkout.objects.values_list("state", "url").get() == ("closed", "")


@pytest.mark.parametrize("is_guarded", [True, False], ids=["guarded", "control"])
def test_a_checkout_that_opens_while_a_release_waits_for_its_row_stops_it(
    shop, stripe, monkeypatch, is_guarded
):
    order = ordered(shop, shop.create_sale(1), "a")
    if not is_guarded:
        plain = "NOT EXISTS (SELECT FROM orders_checkout WHERE order_id = orders_order.id)"
        monkeypatch.setattr(transitions, "EXPIRE", transitions.EXPIRE._replace(also=plain))
    with transaction.atomic():
        opening._intend(opening.Terms(int(order["id"]), "a", "", "desktop", False, "", ""))
        expiry = in_thread(partial(lifecycle.expire_orders, now=later(days=1)))
        support.wait_until_blocked()
    expiry.result()
    findings = [each.partition(":")[0] for each in audit_sale(order["sale"]).broken]
    assert (status(order), findings) == (
        ("pending_payment", []) if is_guarded else ("expired", ["released_while_payable"])
    )


@pytest.mark.parametrize(
    ("finding", "corrupt"),
    [
        ("paid_without_payment", lambda: Checkout.objects.update(state="paid")),
        ("wrong_checkouts", lambda: Order.objects.update(checkouts=0)),
        ("wrong_dispute", lambda: Order.objects.update(dispute="open")),
        ("released_while_payable", lambda: Order.objects.update(status="cancelled")),
    ],
)
def test_the_audit_knows_checkouts(shop, stripe, finding, corrupt):
    order = ordered(shop, shop.create_sale(1), "a")
    link(shop, order), corrupt()
    assert finding in [each.partition(":")[0] for each in audit_sale(order["sale"]).broken]


def test_another_way_to_pay_closes_the_first(shop, stripe, start_provider, order):
    wechat = start_provider(WeChatPayStandIn)
    assert "stripe, wechatpay" in shop.checkout("a", order["id"]).json()["detail"]
    card, code_to_scan = (
        link(shop, order, provider="stripe"),
        link(shop, order, provider="wechatpay"),
    )
    on_phone = link(shop, order, provider="wechatpay", device="mobile")
    run_beat()
    assert [stripe.pay(card), wechat.pay(code_to_scan), wechat.pay(on_phone)] == [
        False,
        False,
        True,
    ]
    assert (status(order), list(wechat.trades)[-1]) == ("paid", f"{order['id']}_3")


def test_an_order_that_is_paid_another_way_has_its_checkout_closed(shop, stripe, order):
    url = link(shop, order)
    shop.operate("POST", f"orders/{order['id']}/pay", {"reason": "-", "payment_id": "cash"})
    run_beat()
    assert not stripe.pay(url)


def test_an_old_link_is_renewed_and_a_lapsed_checkout_replaced(shop, start_provider, order):
    wechat, first = start_provider(WeChatPayStandIn), link(shop, order, device="mobile")
    Checkout.objects.update(linked_at=later(minutes=-5), busy_until=later(minutes=-5))
    assert (link(shop, order) != first, len(wechat.trades)) == (True, 1)
    Checkout.objects.update(expires_at=timezone.now())
    assert wechat.pay(link(shop, order))
    assert (status(order), len(wechat.trades)) == ("paid", 2)


def test_a_link_that_alipay_cannot_close_holds_its_order_until_it_lapses(
    shop, start_provider, order
):
    start_provider(AlipayStandIn), link(shop, order)
    pass_deadlines()
    assert (status(order), metric(shop, "seckill_checkouts_failing")) == ("pending_payment", 0)
    Checkout.objects.update(expires_at=later(seconds=-4))
    run_beat()
    assert status(order) == "expired"


@pytest.mark.parametrize("cents", [90, 990])
def test_a_promotion_code_is_understood_when_stripe_is_asked(shop, stripe, order, cents):
    stripe.loses_notification, url = lambda: True, link(shop, order)
    assert stripe.visit(url).terms["allow_promotion_codes"] == "true"
    stripe.visit(url).terms["discount"] = cents
    stripe.pay(url)
    pass_deadlines()
    assert (status(order), Payment.objects.get().discount_amount * 100) == ("paid", cents)


def test_a_refusal_is_kept_for_the_operator_and_holds_nothing(shop, stripe):
    order = ordered(shop, shop.create_sale(1, price="0.10"), "a")
    details = [shop.checkout("a", order["id"]).json() for _ in range(11)]
    assert {each["code"] for each in details} == {"checkout_refused"}
    assert "50 cents" in Checkout.objects.first().error
    assert "10 checkouts" in details[-1]["detail"]
    Checkout.objects.update(created_at=later(minutes=-16))
    assert "Stripe refuses" in shop.checkout("a", order["id"]).json()["detail"]
    assert support.expire_all() == 1


def test_a_500_that_stripe_keeps_repeating_does_not_block_the_buyer(shop, stripe, order):
    run = stripe._run
    stripe._run = lambda call: run(call) if stripe.first_answers else as_json(500, {"error": {}})
    assert code(shop.checkout("a", order["id"])) == "unavailable"
    assert stripe.pay(link(shop, order))


@pytest.mark.parametrize("name", ["alipay", "wechatpay"])
def test_an_answer_with_a_false_signature_closes_nothing(
    shop, start_provider, order, settings, name
):
    visited(shop, start_provider(STAND_INS[name]), order)
    setattr(settings, f"SECKILL_{name.upper()}_PUBLIC_KEY", [keys_of("shop")._key.public_key()])
    pass_deadlines()
    assert "does not verify" in Checkout.objects.get().error
    assert status(order) == "pending_payment"


def test_a_merchant_who_is_moving_to_wechats_public_key_names_it(shop, wechat, order, settings):
    wechat.is_moving_to_the_public_key = True
    key_id, settings.SECKILL_WECHATPAY_PUBLIC_KEY_ID = (
        settings.SECKILL_WECHATPAY_PUBLIC_KEY_ID,
        None,
    )
    (finding,) = services.check()
    assert "SECKILL_WECHATPAY_PUBLIC_KEY_ID" in finding.cause
    settings.SECKILL_WECHATPAY_PUBLIC_KEY_ID = key_id
    assert services.check() == []
    url = link(shop, order)
    assert (code(cancel_as_buyer(shop, order)), wechat.pay(url)) == (200, False)


@pytest.mark.parametrize("name", ["alipay", "wechatpay"])
def test_preflight_finds_a_wrong_public_key(start_provider, settings, name):
    start_provider(STAND_INS[name])
    assert services.check() == []
    setattr(settings, f"SECKILL_{name.upper()}_PUBLIC_KEY", [keys_of("shop")._key.public_key()])
    assert ["does not verify" in each.cause for each in services.check()] == [True]


def test_no_providers_own_words_reach_a_buyer(shop, stripe, wechat, order, admin_client):
    stripe.is_forbidden = True
    wechat.api = lambda call: as_json(403, {"code": "NO_AUTH", "message": "acct_of_wechat"})
    for name in ("stripe", "wechatpay"):
        refusal = shop.checkout("a", order["id"], provider=name)
        assert (code(refusal), "acct_" in refusal.text) == ("checkout_refused", False)
    timeline = admin_client.get(f"/admin/orders/order/{order['id']}/change/").text
    assert ("may not do this" in timeline, "sk_test" in timeline) == (True, False)


@pytest.mark.parametrize("voucher", ["boleto", "konbini", "multibanco", "oxxo"])
def test_vouchers_are_not_offered(shop, stripe, order, voucher):
    assert not stripe.pay_later(link(shop, order), voucher)


def test_a_phone_that_changes_its_network_gets_a_link_that_works_there(shop, wechat, order):
    def visit(phone, url):
        return phone.get(url, headers={"Referer": f"{shop.base_url}/"}).status_code

    on_wifi = link(shop, order, device="mobile")
    data = httpx.HTTPTransport(local_address="127.0.0.2")
    with httpx.Client(transport=data, headers=shop.as_buyer("a")) as phone:
        assert (visit(shop, on_wifi), visit(phone, on_wifi)) == (200, 403)
        path = f"{shop.base_url}/api/v1/orders/{order['id']}/checkout"
        on_data = phone.post(path, json={"device": "mobile"}).json()["url"]
        assert visit(phone, on_data) == 200
    assert (wechat.pay(on_wifi), wechat.pay(on_data)) == (False, True)


def test_only_providers_that_take_the_currency_are_offered(shop, start_provider):
    order = ordered(shop, shop.create_sale(1, currency="JPY", price="705"), "a")
    start_provider(AlipayStandIn)
    assert "in JPY" in shop.checkout("a", order["id"]).json()["detail"]
    assert start_provider(StripeStandIn).visit(link(shop, order)).minor_units == 705


def test_the_buyer_comes_back_only_to_seckill_or_the_shop(shop, start_provider, order):
    start_provider(AlipayStandIn)
    for bad in (
        f"{ORIGIN}.evil.example/",
        f"{ORIGIN}@evil.example",
        "javascript:1",
        f"{ORIGIN}/\0",
        7,
    ):
        assert list(shop.checkout("a", order["id"], return_url=bad).json()["errors"]) == [
            "return_url"
        ]
    for bad in ({"provider": "paypal"}, {"provider": []}, {"device": "tv"}, {"provder": "alipay"}):
        assert list(shop.checkout("a", order["id"], **bad).json()["errors"]) == list(bad)
    url = link(shop, order, provider=" ＡliPay", return_url=ORIGIN + "/thanks/{order_id}")
    assert parse_qs(urlsplit(url).query)["return_url"] == [f"{ORIGIN}/thanks/{order['id']}"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("PUBLIC_URL", None), ("WECHATPAY_SERIAL", None), ("STRIPE_TEST_MODE", False)],
)
def test_a_missing_setting_stops_the_start(stripe, start_provider, settings, name, value):
    start_provider(WeChatPayStandIn), check_configuration()
    setattr(settings, f"SECKILL_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=f"SECKILL_{name}"):
        check_configuration()


def payment_of(order, **more):
    facts = {"payment_id": "p1", "amount": order["amount"], "currency": order["currency"]}
    return {"state": "paid", "payment": facts | more}


@pytest.mark.parametrize(
    "end", [lambda shop, order: pass_deadlines(), cancel_as_buyer, cancel_as_operator]
)
@pytest.mark.parametrize("has_paid", [False, True])
def test_the_shop_is_asked_before_a_unit_is_released(shop, hook, order, end, has_paid):
    hook.answers = {order["id"]: payment_of(order)} if has_paid else {}
    end(shop, order)
    (question,) = hook.questions
    assert (question["type"], question["data"]["status"]) == ("payment.close", "pending_payment")
    assert (status(order) == "paid", left(order["sale"])) == (has_paid, not has_paid)


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ({"state": "open"}, 0),
        ([], 0),
        ({"state": "paid"}, 1),
        (
            {
                "state": "paid",
                "payment": {"payment_id": "p", "amount": 1, "currency": "CNY", "order_id": 7},
            },
            1,
        ),
    ],
)
def test_any_other_answer_of_the_shop_is_no_answer(shop, hook, order, answer, kept):
    hook.answers[order["id"]] = answer
    pass_deadlines(), run_beat()
    assert (status(order), len(hook.questions)) == ("pending_payment", 2)
    assert RefusedCallback.objects.count() == kept


def test_the_shop_is_asked_again_about_an_order_that_was_extended(shop, hook, order):
    assert support.expire_all() == 0
    sweep_orders(), ask_providers()
    shop.operate(
        "POST", f"orders/{order['id']}/extend", {"reason": "-", "pay_by": f"{later(hours=1)}"}
    )
    hook.answers[order["id"]] = payment_of(order, order_id=order["id"])
    pass_deadlines()
    assert (status(order), len(hook.questions)) == ("paid", 2)


def test_a_cancellation_does_not_overtake_a_payment_that_is_recorded(shop, order, monkeypatch):
    monkeypatch.setattr("orders.payments.intake.apply_payments", lambda payments: {})
    assert shop.pay(order).json()["state"] == "waiting"
    assert (code(cancel_as_buyer(shop, order)), status(order)) == ("invalid_transition", "paid")
