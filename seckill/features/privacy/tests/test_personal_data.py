"""A buyer leaves a mark in every personal column. Export, erasure and retention must find each."""

import json
from datetime import timedelta

import pytest
from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.db import connection, models
from rest_framework.authtoken.models import Token

from inventory.journal import backlog
from inventory.models import ERASED, Block, Link, Sale, StockMovement
from loadtests.shop import wait_for
from orders.models import Checkout, Entry, Event, Loss, Order, Payment, RefusedCallback
from orders.reconciliation.sweep import archive_sales
from seckill.features.checkouts.jobs import forget_ended_checkouts
from seckill.features.privacy import lost_entries, retention
from seckill.features.privacy.retention import anonymise_old_sales
from seckill.features.privacy.tests.searching import columns_with, keys_with
from seckill.features.webhooks.jobs import forget_failed_webhooks
from tests.entries import draw, enter, published, raffle
from tests.support import (
    Crash,
    assert_sound,
    code,
    crash,
    events,
    later,
    ordered,
    place,
    settle,
    sweep,
)

MARK, NAME = "Quokka", 'Zoë "Z" Quokka/1'
PERSONAL = {
    "django_admin_log": "change_message object_repr",
    "inventory_block": "buyer reason",
    "inventory_link": "content",
    "inventory_place": "buyer",
    "inventory_stockmovement": "buyer reason",
    "orders_campaignholding": "buyer",
    "orders_checkout": "address error return_url url",
    "orders_entry": "buyer email language reference requirement",
    "orders_event": "body",
    "orders_eventbatch": "more orders",
    "orders_holding": "buyer",
    "orders_loss": "orders",
    "orders_order": "address buyer idempotency_key reference",
    "orders_refusedcallback": "content reason",
}
IMPERSONAL = {
    "django_admin_log": "object_id",
    "inventory_link": "reason units",
    "inventory_stockmovement": "idempotency_key",
    "orders_checkout": "provider remote_id title",
    "orders_event": "last_error type",
    "orders_eventbatch": "type",
    "orders_mail": "error",
    "orders_notice": "currency payment_id refund_id",
    "orders_order": "currency name sku variant_name",
    "orders_payment": "currency payment_id provider",
    "orders_refusedcallback": "digest provider",
}


def columns(tables):
    return {f"{table}.{name}" for table, names in tables.items() for name in names.split()}


def marked():
    with connection.cursor() as cursor:
        return columns_with(cursor, MARK)


def test_each_column_of_free_text_about_a_buyer_is_known_to_be_personal_or_not():
    """If a new one is personal, mark it in `history`. The tests below then say what misses it."""
    texts = (models.CharField, models.TextField, models.JSONField, models.GenericIPAddressField)
    found = set()
    for meta in (model._meta for model in apps.get_models()):
        is_linked = {"buyer", "order_id", "entry_id"} & {field.column for field in meta.fields}
        if is_linked or meta.db_table in PERSONAL:
            free = (each for each in meta.fields if isinstance(each, texts) and not each.choices)
            found |= {f"{meta.db_table}.{field.column}" for field in free}
    assert found == columns(PERSONAL) | columns(IMPERSONAL)


def end(shop, *sales):
    for sale in sales:
        shop.operate("POST", f"sales/{sale}/end").raise_for_status()


def archive():
    sweep(seconds=60)
    archive_sales(now=later(days=2))


def ended_checkout(order, **fields):
    times = dict.fromkeys(("created_at", "busy_until", "expires_at"), later())
    Order.objects.filter(pk=order["id"]).update(checkouts=1)
    Checkout.objects.create(order_id=order["id"], number=1, **{"state": "closed"} | times | fields)


@pytest.fixture
def history(shop):
    """Gives the sales, which have ended. The last is a raffle."""
    campaign = shop.create_campaign(5)
    first, second = (shop.create_sale(5, campaign=campaign) for _ in range(2))
    room, drawn = shop.create_sale(1, entry="queue"), raffle(shop, 1)
    paid, other = ordered(shop, first, NAME, reference=MARK), ordered(shop, first, "Wombat")
    Order.objects.filter(pk=paid["id"]).update(address={"line1": f"1 {MARK} Road"})
    ended_checkout(paid, **dict.fromkeys(("address", "error", "return_url", "url"), MARK))
    shop.pay(paid), shop.pay(other), events(shop)  # The later events stay in their batches.
    cancelled = ordered(shop, second, NAME)
    headers = shop.as_operator() | {"Idempotency-Key": "k"}
    path = f"/api/v1/operator/orders/{cancelled['id']}/cancel"
    shop.post(path, json={"reason": f"{MARK} asked"}, headers=headers).raise_for_status()
    StockMovement.objects.filter(order_id=cancelled["id"]).update(reason=MARK)
    place(shop, room, NAME), settle(room)
    enter(shop, drawn, NAME, reference=MARK), enter(shop, drawn, "Wombat")
    draw(drawn)
    shop.pay(shop.orders(drawn)[0])
    Entry.objects.filter(buyer=NAME).update(email=MARK, language=MARK, requirement=MARK)
    for order in (paid, other):
        data = {"order_id": order["id"], "amount": "9.90", "to": order["buyer"]}
        RefusedCallback.objects.create(
            digest=order["id"], reason=f"Invalid value {data['to']!r}", content=json.dumps(data)
        )
    RefusedCallback.objects.create(digest="orphan", content=json.dumps({"customer": NAME}))
    lost = [{"order_id": "1", "buyer": each, "quantity": 1} for each in (NAME, "Wombat")]
    Loss.objects.create(sale_id=first, orders=lost, reviewed=True)
    link = Link(id=1, sale_id=first, number=1, kind="purchases", created_at=later())
    link.reason, link.reviewed = "DataError", True
    claim = backlog.Purchase(order_id=2, buyer=NAME, key=MARK, quantity=1, variant=0, reference="")
    backlog.set_claims(link, [claim]).save()
    shop.operate("POST", "blocks", {"buyer": NAME, "reason": MARK}).raise_for_status()
    end(shop, first, second, room, drawn)
    sweep()
    assert marked() == columns(PERSONAL)
    return first, second, room, drawn


def reports_of(shop, sales):
    for sale in sales:
        assert_sound(sale)
    reports = [shop.operate("GET", f"sales/{sale}/report").json() for sale in sales]
    return [each | {"requests": None} for each in reports]


def totals(shop, sales):
    return reports_of(shop, sales), published(shop, sales[-1])


def export(shop, buyer=NAME):
    return shop.operate("POST", "buyers/export", {"buyer": buyer}).raise_for_status().json()


def test_the_export_has_all_of_a_buyer_and_erasure_leaves_none_of_it(
    shop, history, redis, admin_client
):
    document = export(shop)
    assert "Wombat" not in json.dumps(document)
    lists = {"claims": "inventory_link", "events": "orders_event orders_eventbatch"}
    lists |= {"history": "django_admin_log", "lost_orders": "orders_loss"}
    lists |= {"refused_callbacks": "orders_refusedcallback"}
    assert all(MARK in json.dumps(document[name]) for name in lists)
    assert {"order.paid", "order.cancelled"} <= {event["type"] for event in document["events"]}
    rows = {"blocks": "inventory_block", "places": "inventory_place", "entries": "orders_entry"}
    rows |= {"movements": "inventory_stockmovement", "checkouts": "orders_checkout"}
    rows |= {"campaign_holdings": "orders_campaignholding", "holdings": "orders_holding"}
    rows |= {"orders": "orders_order"}
    for name, table in rows.items():
        for column in PERSONAL[table].split():
            assert MARK in str([row[column] for row in document[name]])
    assert {*rows.values(), *" ".join(lists.values()).split()} == PERSONAL.keys()
    assert document["payments"][0]["order_id"] == document["orders"][0]["id"]
    download = admin_client.post("/admin/orders/order/export-buyer/", {"buyer": NAME})
    assert "attachment" in download["Content-Disposition"]
    assert download.json() == document

    refusal = shop.operate("POST", "buyers/erase", {"buyer": NAME})
    assert (code(refusal), marked()) == ("invalid_transition", columns(PERSONAL))
    others, listed = export(shop, "Wombat"), published(shop, history[-1])
    shop.operate("POST", "buyers/erase", {"buyer": NAME, "lift_block": True}).raise_for_status()
    assert (marked(), keys_with(redis, MARK), export(shop)["found"]) == (set(), [], False)
    assert (export(shop, "Wombat"), totals(shop, history)[1]) == (others, listed)
    kept = RefusedCallback.objects.get(digest=document["orders"][0]["id"])
    assert kept.content == f"{ERASED}\norder_id: {kept.digest}\namount: 9.90"
    unknown = admin_client.post("/admin/orders/order/export-buyer/", {"buyer": NAME})
    assert "No record had this name." in unknown.text


def test_a_refused_callback_is_found_by_its_payment_but_never_by_an_amount(shop):
    shop.pay(ordered(shop, shop.create_sale(1), "100"), payment_id="200")
    contents = ['{"amount": "100"}', '{"amount": "200"}', "trade_no=200&buyer_logon_id=z"]
    for content in contents:
        RefusedCallback.objects.create(digest=content, content=content)
    assert [each["content"] for each in export(shop, "100")["refused_callbacks"]] == contents[2:]


def test_the_export_needs_both_of_its_permissions(shop, client):
    user = User.objects.create_user("clerk", is_staff=True)
    clerk = {"Authorization": f"Token {Token.objects.create(user=user).key}"}
    client.force_login(user)
    for names, status in (
        ("view_order", 403),
        ("erase_buyer", 403),
        ("view_order erase_buyer", 200),
    ):
        user.user_permissions.set(Permission.objects.filter(codename__in=names.split()))
        by_api = shop.post("/api/v1/operator/buyers/export", json={"buyer": "a"}, headers=clerk)
        page = client.get("/admin/orders/order/export-buyer/")
        assert (by_api.status_code, page.status_code) == (status, status)


def test_retention_leaves_no_name_and_every_total_however_it_is_interrupted(
    shop, history, redis, settings, monkeypatch
):
    Block.objects.all().delete()
    archive()
    before, stored = totals(shop, history), marked()
    anonymise_old_sales(now=later(days=999))
    settings.SECKILL_RETENTION_DAYS = 30
    anonymise_old_sales(now=later(days=29))
    assert marked() == stored
    with monkeypatch.context() as patch:
        patch.setattr("seckill.features.privacy.anonymising._anonymise_events", crash)
        patch.setattr("inventory.locks.report_failure", crash)
        with pytest.raises(Crash):
            anonymise_old_sales(now=later(days=31))
    monkeypatch.setattr(retention, "BATCHES_PER_TURN", 1)
    monkeypatch.setattr(retention, "PAGE_ROWS", 1)
    turns = 0
    while Sale.objects.filter(is_anonymous=False).exists():
        assert (turns := turns + 1) < 20
        assert_sound(history[0])
        anonymise_old_sales(now=later(days=31))
    assert turns > 3
    wait_for(lambda: not keys_with(redis, MARK), 5)  # A rate counter lasts for two seconds.
    assert (marked(), totals(shop, history)) == (set(), before)
    assert not export(shop, "Wombat")["found"]


def test_retention_waits_for_redis_unpaid_orders_a_campaign_and_what_is_owed(shop, settings):
    settings.SECKILL_RETENTION_DAYS = 1
    campaign = shop.create_campaign(5)
    sales = {name: shop.create_sale(5) for name in ("unpaid", "owed", "in Redis")}
    sales["campaign"] = shop.create_sale(5, campaign=campaign)
    shop.create_sale(5, campaign=campaign, ends_at=later(days=9).isoformat())
    orders = {name: ordered(shop, sale, name) for name, sale in sales.items()}
    for order in (*list(orders.values())[1:], ordered(shop, sales["owed"], "settled")):
        shop.pay(order)
    shop.pay(orders["owed"], payment_id="twice")
    end(shop, sales["unpaid"], sales["owed"], sales["campaign"])
    archive()
    end(shop, sales["in Redis"])

    def named(**delta):
        anonymise_old_sales(now=later(**delta))
        return set(Order.objects.exclude(buyer__startswith=ERASED).values_list("buyer", flat=True))

    assert named(days=3) == set(sales)
    owed = Payment.objects.get(payment_id="twice")
    shop.operate("POST", f"payments/{owed.pk}/refunded").raise_for_status()
    assert named(days=5) == set(sales) - {"owed"}
    assert not any(event["data"]["buyer"] == "owed" for event in events(shop))


def test_by_default_checkouts_lost_entries_and_failed_webhooks_go_after_90_days(shop, monkeypatch):
    monkeypatch.setattr(lost_entries, "BATCH", 1)
    drawn, sale, live = raffle(shop, 1), shop.create_sale(5), shop.create_sale(1)
    enter(shop, drawn, "a"), enter(shop, drawn, "b"), enter(shop, drawn, "z")
    draw(drawn)
    shop.pay(won := shop.orders(drawn)[0])
    old, unended, young = (ordered(shop, sale, buyer) for buyer in "cde")
    shop.pay(old), shop.pay(unended), shop.pay(young)
    ended_checkout(old, state="paid"), ended_checkout(unended, state="processing")
    ended_checkout(unpaid := ordered(shop, live, "f"))
    ended_checkout(young, created_at=later(days=5))
    end(shop, drawn, sale)
    archive()
    events(shop)
    failed, pending, retried = Event.objects.order_by("pk")[:3]
    Event.objects.filter(pk__in=[failed.pk, retried.pk]).update(state="failed")
    Event.objects.filter(pk=retried.pk).update(due_at=failed.due_at + timedelta(days=5))
    Event.objects.filter(pk=pending.pk).update(state="pending")
    before, all_events = totals(shop, [sale, live, drawn]), set(Event.objects.all())

    def left(days):
        for chore in (
            forget_ended_checkouts,
            lost_entries.forget_lost_entries,
            forget_failed_webhooks,
        ):
            chore(now=later(days=days))
        return (
            {str(each.order_id) for each in Checkout.objects.all()},
            {each.buyer for each in Entry.objects.all()},
            set(Event.objects.all()),
        )

    kept = {order["id"] for order in (unended, unpaid, young)}
    assert left(89) == (kept | {old["id"]}, {"a", "b", "z"}, all_events)
    assert left(91) == (kept, {won["buyer"]}, all_events - {failed})
    assert reports_of(shop, [sale, live, drawn]) == before[0]
    assert before[1]["list_hash"] in shop.get(f"/api/v1/sales/{drawn}/draw").json()["detail"]
