"""What support, the provider and a late payment can do to an order."""

from datetime import datetime, timedelta
from functools import partial

import pytest
from django.contrib.auth.models import Permission, User
from django.db import transaction
from rest_framework.authtoken.models import Token

from inventory.live import state
from inventory.models import Sale
from orders import lifecycle
from orders.audit import audit_sale
from orders.lifecycle import expire_orders
from orders.models import Notice, Order, Payment
from orders.payments.apply import apply_waiting_payments
from orders.reconciliation.sweep import archive_sales
from seckill.features.refunds.notices import apply_notices
from tests import support
from tests.support import (
    assert_sound,
    code,
    events,
    expire_all,
    later,
    left,
    lose,
    ordered,
    place,
    sale_row,
    settle,
    sweep,
    tamper,
    win,
    win_soon,
)

WHY = {"reason": "Ticket <7>"}


def act(shop, order, name, **body):
    return shop.operate("POST", f"orders/{order['id']}/{name}", WHY | body)


def status(shop, order):
    return shop.order(order["buyer"], order["id"]).json()["status"]


@pytest.mark.parametrize(
    ("name", "event_type", "units_left"),
    [
        ("cancel", "order.cancelled", 2),
        ("extend", "order.extended", 1),
        ("refund", "order.refunded", 2),
    ],
)
def test_each_action_happens_once_with_its_actor_reason_history_and_event(
    shop, admin_client, name, event_type, units_left
):
    sale = shop.create_sale(2)
    order = ordered(shop, sale, "a")
    body = {"extend": {"pay_by": later(days=1).isoformat()}, "refund": {"restock": True}}.get(
        name, {}
    )
    if name == "refund":
        shop.pay(order)
    answers = support.at_once(*[partial(act, shop, order, name, **body)] * 3)
    (event,) = [event for event in events(shop) if event["type"] == event_type]
    told = WHY | {"actor": "operator", "updated_at": event["data"]["updated_at"]}
    assert [answer.json() | told for answer in answers] == [event["data"]] * 3
    assert event["data"]["updated_at"] > order["updated_at"]
    history = admin_client.get(f"/admin/orders/order/{order['id']}/history/").text
    assert (history.count("Ticket &lt;7&gt;"), left(sale)) == (1, units_left)
    assert_sound(sale)


def test_each_action_needs_its_own_permission_by_api_and_in_the_admin(shop, client):
    order, user = (
        ordered(shop, shop.create_sale(1), "a"),
        User.objects.create_user("c", is_staff=True),
    )
    clerk = {"Authorization": f"Token {Token.objects.create(user=user).key}"}
    client.force_login(user)
    routes = {
        f"{name}_order": (f"orders/{order['id']}/{name}", f"{order['id']}/act/{name}")
        for name in ("cancel", "extend", "pay", "refund")
    }
    for codename, (api, page) in (routes | {"erase_buyer": ("buyers/erase", "erase")}).items():
        for granted, expected in (
            (Permission.objects.exclude, (403, 403)),
            (Permission.objects.filter, (400, 200)),
        ):
            user.user_permissions.set(granted(codename=codename))
            answers = (
                shop.post(f"/api/v1/operator/{api}", headers=clerk),
                client.post(f"/admin/orders/order/{page}/"),
            )
            assert tuple(answer.status_code for answer in answers) == expected


def test_the_admin_offers_what_fits_and_shows_a_refusal(shop, admin_client):
    order = ordered(shop, shop.create_sale(1), "a")
    page = f"/admin/orders/order/{order['id']}"
    assert [
        name
        for name in ("cancel", "refund")
        if f"act/{name}" in admin_client.get(f"{page}/change/").text
    ] == ["cancel"]
    assert (
        "within 30 days"
        in admin_client.post(f"{page}/act/extend/", WHY | {"pay_by": "2020-01-01 8:00"}).text
    )
    assert "awaiting payment" in admin_client.post(f"{page}/act/refund/", WHY).text
    admin_client.post(f"{page}/act/cancel/", WHY)
    assert status(shop, order) == "cancelled"


def test_an_action_that_does_not_fit_is_refused(shop):
    sale = shop.create_sale(2)
    paid, pending = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    shop.pay(paid)
    tomorrow = {"pay_by": later(days=1).isoformat()}
    for refused in (
        act(shop, paid, "cancel"),
        act(shop, paid, "extend", **tomorrow),
        act(shop, pending, "refund"),
    ):
        assert code(refused) == "invalid_transition"
    for pay_by in (later(seconds=1), later(days=31)):
        assert code(act(shop, pending, "extend", pay_by=pay_by.isoformat())) == "invalid_request"


def test_an_extension_that_slips_in_after_expiry_chose_the_order_wins(shop, monkeypatch):
    order, lock = ordered(shop, shop.create_sale(1), "a"), lifecycle.locked_sale
    extend = partial(act, shop, order, "extend", pay_by=later(days=1).isoformat())
    monkeypatch.setattr(lifecycle, "locked_sale", lambda pk: (extend(), lock(pk))[1])
    expire_all()
    assert status(shop, order) == "pending_payment"


def test_a_refund_keeps_its_units_sold_until_they_are_returned(shop):
    sale = shop.create_sale(2)
    order = ordered(shop, sale, "a")
    shop.pay(order)
    assert shop.pay(order, type="payment.refunded").json()["state"] == "refunded"
    lose(sale)
    sweep()
    tamper(sale, ready_ms=0)
    assert (status(shop, order), left(sale), code(shop.buy(sale, "a", "k"))) == (
        "refunded",
        1,
        "limit_reached",
    )
    assert_sound(sale)
    for _ in range(2):
        act(shop, order, "refund", restock=True)
    assert (left(sale), shop.pay(order).json()["state"]) == (2, "refunded")
    win(shop, sale, "a", "k")
    assert_sound(sale)


def test_a_refund_of_a_second_payment_leaves_the_order_paid(shop):
    order = ordered(shop, shop.create_sale(1), "a")
    for changes in ({}, {"payment_id": "2"}, {"payment_id": "2", "type": "payment.refunded"}):
        shop.pay(order, **changes)
    assert Order.objects.values_list("status", "refund_due").get() == ("paid", False)


def test_an_archived_sales_order_is_refunded_and_nothing_goes_back_on_sale(shop):
    sale = shop.create_sale(3)
    kept, returned = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    shop.pay(kept), shop.pay(returned), act(shop, kept, "refund")
    shop.operate("POST", f"sales/{sale}/end")
    sweep(minutes=1)
    archive_sales(now=later(days=2))
    assert act(shop, returned, "refund", restock=True).json()["status"] == "refunded"
    assert (state.exists(sale), code(shop.buy(sale, "c", "k"))) == (False, "ended")
    assert_sound(sale)


def test_processing_extends_a_hold_once_even_before_its_order_is_stored(shop):
    sale = shop.create_sale(1, payment_window_seconds=60)
    order = {"id": win(shop, sale, "a"), "amount": "9.90", "currency": "CNY"}
    assert shop.pay(order, type="payment.processing").json() == {"state": "waiting"}
    settle(sale)
    first = Order.objects.get().pay_by
    assert expire_orders(now=later(minutes=2)) == 0
    apply_notices(notices=Notice.objects.all())
    assert shop.pay(order, type="payment.processing", payment_id="2").json() == {"state": "applied"}
    assert Order.objects.get().pay_by - first == timedelta(minutes=30)
    assert [event["type"] for event in events(shop)] == ["order.created", "order.extended"]


@pytest.fixture
def expired(shop):
    def make(stock=1, **terms):
        sale = shop.create_sale(stock, **terms)
        url = place(shop, sale, "a")["purchase_url"] if "entry" in terms else ""
        order = ordered(shop, sale, "a", url=url)
        expire_all()
        return sale, shop.order("a", order["id"]).json()

    return make


def test_a_payment_that_was_made_in_time_revives_its_order(shop, expired):
    sale, order = expired()
    pay_by = datetime.fromisoformat(order["pay_by"])
    for offset_s, outcome in ((1, "refund_due"), (-1, "applied")):
        paid_at = (pay_by + timedelta(seconds=offset_s)).isoformat()
        assert shop.pay(order, payment_id=paid_at, paid_at=paid_at).json()["state"] == outcome
    assert (status(shop, order), left(sale), win(shop, sale, "a")) == ("paid", 0, order["id"])
    assert Order.objects.get().paid_at == pay_by - timedelta(seconds=1)
    assert events(shop)[-1]["type"] == "order.paid"
    sweep()
    assert (sale_row(sale).rebuilds, sale_row(sale).mended) == (0, 0)
    assert_sound(sale)


OBSTACLES = {
    "unit taken by a claim": ({}, lambda shop, sale: win_soon(shop, sale, "b")),
    "limit taken by a claim": ({"stock": 5}, lambda shop, sale: win(shop, sale, "a", "again")),
    "waiting room": ({"entry": "queue"}, lambda shop, sale: place(shop, sale, "b")),
    "paused": ({}, lambda shop, sale: shop.operate("POST", f"sales/{sale}/pause")),
    "blocked": ({}, lambda shop, sale: shop.operate("POST", "blocks", {"buyer": "a"})),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_late_payment_is_accepted_only_if_nobody_loses_by_it(shop, expired, obstacle):
    terms, arrange = OBSTACLES[obstacle]
    (free_sale, free), (sale, order) = (expired(late_payment="accept", **terms) for _ in range(2))
    assert shop.pay(free).json()["state"] == "applied"
    arrange(shop, sale)
    assert (shop.pay(order).json()["reason"], status(shop, order)) == ("late", "expired")
    names = {
        "unit taken by a claim": "sold",
        "limit taken by a claim": "limit",
        "waiting room": "waiters",
    }
    assert Payment.objects.get(reason="late").obstacle == names.get(obstacle, obstacle)
    shop.delete(f"/api/v1/sales/{sale}/queue", headers=shop.as_buyer("b"))
    assert_sound(sale)
    assert_sound(free_sale)


@pytest.mark.parametrize("buyer_is_first", [True, False])
def test_a_revival_and_a_buyer_race_for_the_last_unit(
    shop, other_shop, expired, monkeypatch, buyer_is_first
):
    (sale, order), take, answers = expired(late_payment="accept"), state.take_for_revival, []
    tamper(sale, leased_until_ms=0)
    support.wait_for(lambda: not support.is_flagged(shop, sale))

    def racing(*arguments):
        """PostgreSQL has found the unit free, and has not committed yet."""
        taken = buyer_is_first or take(*arguments)
        answers.append(code(other_shop.buy(sale, "b", "k")))
        return take(*arguments) if buyer_is_first else taken

    monkeypatch.setattr(state, "take_for_revival", racing)
    answers.append(shop.pay(order).json()["state"])
    assert answers == ([202, "refund_due"] if buyer_is_first else ["unavailable", "applied"])
    support.wait_for(lambda: code(other_shop.buy(sale, "c", "k")) == "sold_out")
    settle(sale)
    assert (sale_row(sale).sold, Order.objects.filter(status="failed").count()) == (1, 0)
    assert_sound(sale)


def test_a_revival_that_crashes_after_redis_waits_and_takes_its_unit_once(
    shop, expired, monkeypatch
):
    sale, order = expired(2, late_payment="accept")
    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "revive", support.crash)
        assert shop.pay(order).json()["state"] == "waiting"
    assert "forked" in " ".join(audit_sale(sale).broken)
    apply_waiting_payments(now=later(seconds=0))
    assert Payment.objects.get().state == "waiting"
    sweep()
    apply_waiting_payments(now=later(seconds=0))
    assert (status(shop, order), left(sale)) == ("paid", 1)
    assert_sound(sale)


@pytest.mark.parametrize("commits", [True, False], ids=["committed", "rolled back"])
def test_two_revivals_in_one_transaction_never_look_like_lost_commits(shop, monkeypatch, commits):
    sale = shop.create_sale(3, late_payment="accept")
    orders = [ordered(shop, sale, buyer) for buyer in "ab"]
    expire_all()
    with monkeypatch.context() as patch:
        patch.setattr(state, "take_for_revival", support.crash)
        assert [shop.pay(order).json()["state"] for order in orders] == ["waiting"] * 2
    with transaction.atomic():
        apply_waiting_payments(now=later(seconds=0))
        assert Order.objects.filter(status="paid").count() == 2
        transaction.set_rollback(not commits)
    sweep()
    apply_waiting_payments(now=later(seconds=0))
    assert (sale_row(sale).paused, sale_row(sale).paid, left(sale)) == (False, 2, 1)
    assert_sound(sale)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("refunded", lambda: Sale.objects.update(refunded=0)),
        ("revived", lambda: Sale.objects.update(revived=1)),
        ("returned", lambda: Order.objects.update(restocked=True)),
        ("wrong_refunded", lambda: Payment.objects.all().delete()),
    ],
)
def test_the_audit_knows_refunds_and_revivals(shop, name, corrupt):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    shop.pay(order), act(shop, order, "refund"), corrupt()
    assert name in [finding.partition(":")[0] for finding in audit_sale(sale).broken]
