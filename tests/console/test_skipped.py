"""No action of the admin says "done" about something that it skipped."""

import pytest
from django.contrib.admin.models import LogEntry
from django.utils import timezone

from inventory.locks import SaleBusy
from orders import outbox
from orders.models import Event, Payment, RejectedClaim
from seckill.features.refunds import admin as refunds
from tests.support import later, ordered, sale_row

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"


def told(client, path, form=None):
    messages = client.post(path, form, follow=True).context["messages"]
    return [(message.level_tag, str(message)) for message in messages]


def on_all(client, path, action):
    return told(client, path, {"action": action, "select_across": 1, "_selected_action": 0})


def test_publishing_names_the_sales_that_are_not_drafts(admin_client, shop):
    shop.create_sale(1), shop.create_sale(1, draft=True, starts_in_s=600)
    assert [on_all(admin_client, f"{SALES}/", "publish") for _ in range(2)] == [
        [("success", "Published: 1"), ("warning", "Skipped, because they are not drafts: 1")],
        [("warning", "Skipped, because they are not drafts: 2")],
    ]


def test_marking_refunds_accounts_for_each_payment_when_a_sale_is_busy(
    admin_client, shop, monkeypatch
):
    order, mark = ordered(shop, shop.create_sale(1), "a"), refunds.mark_refunded
    for payment_id in "abcd":
        shop.pay(order, payment_id=payment_id)

    def mark_only_one(*, payment):
        if Payment.objects.filter(state="refunded").exists():
            raise SaleBusy
        return mark(payment=payment)

    monkeypatch.setattr(refunds, "mark_refunded", mark_only_one)
    assert on_all(admin_client, "/admin/orders/payment/", "refunded") == [
        ("error", "The sale is busy. Try again in a moment. Still to be marked: 2"),
        ("success", "Marked as refunded: 1"),
        ("warning", "Skipped, because no refund is due: 1"),
    ]


def test_sending_again_needs_a_url_and_names_what_was_delivered(admin_client, shop, settings):
    shop.pay(ordered(shop, shop.create_sale(1), "a"))
    outbox.unpack()
    assert on_all(admin_client, "/admin/orders/event/", "send_again") == [
        ("error", "Nothing was queued, because no webhook URL is set.")
    ]
    assert not Event.objects.filter(state="pending").exists()
    settings.SECKILL_WEBHOOK_URL = "http://127.0.0.1/"  # No worker runs, so nothing is sent.
    Event.objects.filter(type="order.paid").update(state="delivered")
    assert on_all(admin_client, "/admin/orders/event/", "send_again") == [
        ("success", "Queued again: 1"),
        ("warning", "Skipped, because the shop has already taken them: 1"),
    ]


def test_reviewing_names_the_claims_that_were_already_reviewed(admin_client, shop):
    sale = shop.create_sale(1)
    for reviewed in (True, False):
        RejectedClaim.objects.create(
            id=RejectedClaim.objects.count(),
            sale_id=sale,
            number=0,
            created_at=timezone.now(),
            size=0,
            units={},
            reason="-",
            reviewed=reviewed,
        )
    assert on_all(admin_client, "/admin/orders/rejectedclaim/", "mark_reviewed") == [
        ("success", "Marked as reviewed: 1"),
        ("warning", "Skipped, because they were already reviewed: 1"),
    ]


@pytest.mark.parametrize("name", ["cancel", "extend"])
def test_an_action_that_an_order_has_had_says_that_its_reason_is_not_kept(admin_client, shop, name):
    order = ordered(shop, shop.create_sale(1), "a")
    path = f"/admin/orders/order/{order['id']}/act/{name}/"
    form = {"pay_by": later(days=1).isoformat()}
    assert [told(admin_client, path, form | {"reason": reason}) for reason in "ab"] == [
        [("success", "Done.")],
        [("warning", "This had already been done, so nothing changed and no reason was added.")],
    ]


@pytest.mark.parametrize(
    ("action", "terms", "cause"),
    [
        ("publish", {}, "The sale was already published."),
        ("end", {"starts_in_s": -86400}, "The sale has ended."),
        ("reconcile", {"draft": True}, "Not reconciled: a draft is not in Redis."),
    ],
)
def test_a_console_action_that_does_not_apply_is_refused(admin_client, shop, action, terms, cause):
    sale = shop.create_sale(1, **terms)
    assert told(admin_client, f"{SALES}/{sale}/console/{action}") == [("error", cause)]
    assert not LogEntry.objects.exists()


def test_stock_for_a_size_that_was_removed_goes_to_no_other(admin_client, shop):
    sale = shop.create_sale({"S": 1, "L": 1}, draft=True)
    shop.operate("PATCH", f"sales/{sale}", {"variants": [{"sku": "L"}]}).raise_for_status()
    change = {"sku": "S", "delta": 5, "reason": "r"}
    ((level, _text),) = told(admin_client, f"{SALES}/{sale}/console/stock", change)
    assert (level, sale_row(sale).stock) == ("error", 1)


def test_a_refused_change_of_stock_stays_in_the_form(admin_client, shop):
    console = f"{SALES}/{shop.create_sale(1)}/console/"
    change = {"delta": -5, "reason": "Water damage"}
    assert 'value="Water damage"' in admin_client.post(f"{console}stock", change, follow=True).text
    assert "Water damage" not in admin_client.get(console).text
