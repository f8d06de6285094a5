"""An order has at most one way to be paid, and keeps its units until it has none."""

import time

import pytest
from django.contrib.auth.models import Permission, User

from inventory.common import client
from orders import lifecycle
from orders.models import Checkout, Order, Payment
from tests import support
from tests.providers import (
    STAND_INS,
    ask_providers,
    cancel_as_buyer,
    cancel_as_operator,
    let_time_pass,
    link,
    pass_deadlines,
    run_beat,
    status,
    sweep_orders,
    visited,
)
from tests.support import code, left

DAY_S = 86400


def refresh(shop, order, buyer="a"):
    path = f"/api/v1/orders/{order['id']}/checkout/refresh"
    return shop.post(path, headers=shop.as_buyer(buyer))


def release(shop, order):
    return shop.operate("POST", f"orders/{order['id']}/release", {"reason": "It is down."})


def is_processing(shop, order):
    return shop.order("a", order["id"]).json()["payment_processing"]


def change_to_stripe(shop, order):
    return shop.checkout("a", order["id"], provider="stripe")


@pytest.mark.parametrize("leave", [change_to_stripe, cancel_as_buyer, cancel_as_operator])
def test_leaving_a_link_that_alipay_cannot_close_waits_for_its_lapse(
    shop, alipay, stripe, order, leave
):
    url = link(shop, order, provider="alipay")
    refusal = leave(shop, order)
    assert code(refusal) == "checkout_still_open"
    assert (status(order), stripe.trades) == ("pending_payment", {})
    wait_s = int(refusal.headers["Retry-After"])
    assert 60 < wait_s <= 185
    let_time_pass(wait_s, alipay)
    assert (code(leave(shop, order)), alipay.pay(url)) == (200, False)


def test_a_link_that_the_buyer_has_followed_is_closed_at_once(shop, alipay, stripe, order):
    url = link(shop, order, provider="alipay")
    alipay.visit(url)
    assert stripe.pay(link(shop, order, provider="stripe"))
    assert (alipay.pay(url), status(order)) == (False, "paid")


def test_a_buyer_who_goes_back_to_the_lapsing_link_can_use_it(shop, alipay, stripe, order):
    url = link(shop, order, provider="alipay")
    assert code(change_to_stripe(shop, order)) == "checkout_still_open"
    assert link(shop, order, provider="alipay") == url
    alipay.visit(url), run_beat()
    assert (alipay.pay(url), status(order)) == (True, "paid")


def test_a_link_that_is_nearly_over_is_replaced(shop, alipay, order):
    first = visited(shop, alipay, order)
    let_time_pass(160, alipay)
    second = link(shop, order)
    assert (alipay.pay(first), alipay.pay(second)) == (False, True)


def test_a_buyer_who_has_paid_gets_no_second_checkout(shop, alipay, stripe, order):
    stripe.loses_notification = lambda: True
    assert stripe.pay(link(shop, order, provider="stripe"))
    assert code(shop.checkout("a", order["id"], provider="alipay")) == "invalid_transition"
    assert (status(order), Checkout.objects.count()) == ("paid", 1)


def test_no_second_checkout_opens_while_the_first_provider_is_down(shop, alipay, stripe, order):
    link(shop, order, provider="stripe")
    stripe.status = 503
    assert code(shop.checkout("a", order["id"], provider="alipay")) == "unavailable"
    stripe.status = 0
    assert alipay.pay(link(shop, order, provider="alipay"))


def test_a_payment_that_ends_its_checkout_during_a_cancellation_keeps_the_order(
    shop, stripe, order, monkeypatch
):
    def pay_and_cancel(*arguments):
        monkeypatch.undo()
        facts = {"payment_id": "p", "amount": "9.90", "currency": "CNY", "state": "waiting"}
        received = Payment(order_id=order["id"], received_at=support.later(), **facts)
        support.in_thread(received.save).result()
        return lifecycle.cancel(*arguments)

    link(shop, order)
    monkeypatch.setattr(lifecycle, "cancel", pay_and_cancel)
    assert code(cancel_as_buyer(shop, order)) == "unavailable"
    run_beat()
    assert status(order) == "paid"


def test_a_silent_provider_holds_the_unit_until_it_answers(shop, provider, order):
    provider.loses_notification = lambda: True
    assert provider.pay(link(shop, order))
    provider.status = 500
    for _ in range(2):
        let_time_pass(20 * DAY_S, provider), run_beat()
    assert (status(order), left(order["sale"])) == ("pending_payment", 0)
    held = shop.operate("GET", "orders?overdue=true").json()["results"]
    assert [each["id"] for each in held] == [order["id"]]
    provider.status = 0
    run_beat()
    assert status(order) == "paid"


def test_a_silent_shop_holds_the_unit_until_an_operator_releases_it(shop, hook, order):
    hook.status = 500
    for _ in range(2):
        let_time_pass(20 * DAY_S), run_beat()
    assert status(order) == "pending_payment"
    assert release(shop, order).json()["status"] == "expired"
    ask_providers()
    assert (left(order["sale"]), Checkout.objects.exclude(state="unanswered").count()) == (1, 0)


@pytest.mark.parametrize(("passed_s", "end"), [(0, "cancelled"), (DAY_S, "expired")])
def test_money_that_turns_up_after_a_release_is_owed_back(shop, provider, order, passed_s, end):
    provider.loses_notification = lambda: True
    assert provider.pay(link(shop, order))
    provider.status = 500
    let_time_pass(passed_s, provider)
    assert [release(shop, order).json()["status"] for _ in range(2)] == [end, end]
    (event,) = (each for each in support.events(shop) if each["type"] == f"order.{end}")
    assert event["data"]["reason"] == "It is down."
    support.win_soon(shop, order["sale"], "b")
    provider.status = 0
    run_beat()
    assert Order.objects.values_list("status", "refund_due").get() == (end, True)


def test_a_release_asks_once_more(shop, stripe, order):
    stripe.loses_notification = lambda: True
    assert stripe.pay(link(shop, order))
    assert (code(release(shop, order)), status(order)) == ("invalid_transition", "paid")


def test_the_admin_releases_only_with_the_permission_and_after_a_warning(
    shop, stripe, order, client
):
    page, clerk = f"/admin/orders/order/{order['id']}", User.objects.create_user("c", is_staff=True)
    clerk.user_permissions.set(
        Permission.objects.filter(codename__in=["view_order", "cancel_order"])
    )
    client.force_login(clerk)
    link(shop, order)
    stripe.status = 500
    assert client.post(f"{page}/act/release/", {"reason": "-", "accepts": "on"}).status_code == 403
    clerk.user_permissions.add(Permission.objects.get(codename="release_order"))
    assert "Release the units" not in client.get(f"{page}/change/").text
    assert order["id"] not in client.get("/admin/orders/order/?overdue=true").text
    pass_deadlines()
    assert order["id"] in client.get("/admin/orders/order/?overdue=true").text
    assert "Release the units" in client.get(f"{page}/change/").text
    assert "may have paid" in client.post(f"{page}/act/release/", {"reason": "-"}).text
    assert status(order) == "pending_payment"
    client.post(f"{page}/act/release/", {"reason": "It is down.", "accepts": "on"})
    assert status(order) == "expired"
    assert "Released: It is down." in client.get(f"{page}/change/").text


@pytest.mark.parametrize("name", ["stripe", "wechatpay"])
@pytest.mark.parametrize("fault", ["error", "late answer"])
@pytest.mark.parametrize("end", ["cancelled", "expired"])
def test_a_checkout_whose_link_the_buyer_never_got_holds_nothing(
    shop, start_provider, order, monkeypatch, name, fault, end
):
    provider = start_provider(STAND_INS[name])
    if fault == "late answer":
        provider.after = lambda call: time.sleep(0.5)
        monkeypatch.setattr(client, "DEADLINE_S", 0.2)
    else:
        provider.status = 500
    assert code(shop.checkout("a", order["id"])) == "unavailable"
    provider.status = 500
    if end == "cancelled":
        cancel_as_buyer(shop, order)
    else:
        support.expire_all(), sweep_orders()
    assert (status(order), left(order["sale"])) == (end, 1)


@pytest.mark.parametrize("is_told", [True, False])
@pytest.mark.parametrize(("is_paid", "end"), [(True, "paid"), (False, "expired")])
def test_a_bank_debit_holds_its_order_and_allows_no_second_checkout(
    shop, stripe, alipay, order, is_told, is_paid, end
):
    stripe.loses_notification, url = lambda: not is_told, link(shop, order, provider="stripe")
    assert stripe.pay_later(url)
    assert is_processing(shop, order) == is_told
    refusals = [cancel_as_buyer(shop, order), cancel_as_operator(shop, order)]
    refusals += [shop.checkout("a", order["id"], provider=name) for name in ("stripe", "alipay")]
    assert {each.json()["detail"] for each in refusals} == {
        "A payment for this order is under way."
    }
    assert (is_processing(shop, order), Checkout.objects.count()) == (True, 1)
    for _ in range(2):
        let_time_pass(10 * DAY_S, stripe), run_beat()
    assert (status(order), is_processing(shop, order)) == ("pending_payment", True)
    assert support.metric(shop, "seckill_expiry_lag_seconds") == 0
    stripe.hear_from_the_bank(stripe.visit(url), is_paid=is_paid)
    run_beat()
    assert (status(order), is_processing(shop, order)) == (end, False)


def test_after_a_failed_debit_the_buyer_can_pay_again_whatever_news_comes_late(shop, stripe, order):
    for _ in range(2):
        url = link(shop, order)
        assert stripe.pay_later(url)
        assert is_processing(shop, order)
        body, headers = stripe.notification(trade := stripe.visit(url))
        stripe.hear_from_the_bank(trade, is_paid=False)
        assert Checkout.objects.get(remote_id=trade.name).ask_at <= support.later()
        run_beat()
        shop.post("/api/v1/payments/stripe", content=body, headers=headers).raise_for_status()
        assert not is_processing(shop, order)
    assert stripe.pay(link(shop, order))


def test_the_shops_own_payment_in_progress_counts_too(shop, stripe, order):
    url = link(shop, order)
    shop.pay(order, type="payment.processing").raise_for_status()
    run_beat()
    assert not stripe.pay(url)
    refusals = cancel_as_buyer(shop, order), shop.checkout("a", order["id"])
    assert (is_processing(shop, order), *map(code, refusals)) == (True, *["invalid_transition"] * 2)
    shop.pay(order, type="payment.failed").raise_for_status()
    assert not is_processing(shop, order)
    shop.pay(order, type="payment.processing").raise_for_status()
    cancelled = cancel_as_operator(shop, order).json()
    assert (cancelled["status"], cancelled["payment_processing"]) == ("cancelled", False)


def test_coming_back_asks_at_once(shop, provider, order):
    provider.loses_notification = lambda: True
    assert refresh(shop, order).json() == order
    assert provider.pay(link(shop, order))
    for stranger in (refresh(shop, order, "b"), refresh(shop, {"id": "9" * 19})):
        assert (code(stranger), status(order)) == ("not_found", "pending_payment")
    assert refresh(shop, order).json()["status"] == "paid"


def test_coming_back_again_and_again_does_not_use_up_the_providers_rate(shop, stripe, order):
    link(shop, order), refresh(shop, order)
    Checkout.objects.update(asked_at=support.later(hours=1), ask_at=support.later(hours=1))
    assert (code(refresh(shop, order)), len(stripe.calls)) == (200, 2)
    assert Checkout.objects.get().ask_at <= support.later(seconds=2)
