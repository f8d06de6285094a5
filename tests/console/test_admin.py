"""Checks that the admin and the console obey the same rules and permissions as the API."""

import csv
import io
from datetime import UTC, datetime

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inventory.models import Goods, Sale
from loadtests.shop import wait_for
from orders import heartbeats
from orders.models import Order
from seckill.console import base, order_admin
from tests.console.browsing import Page, confirmed, with_variants
from tests.support import assert_sound, code, left, ordered, sale_row, tamper, win

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"


@pytest.fixture
def form():
    return {
        **{"goods": Goods.objects.create(name="Tea").pk, "currency": "cny", "entry": "open"},
        "draft": "on",
        **{"per_buyer_limit": 1, "payment_window_seconds": 900, "offer_window_seconds": 900},
        **{"starts_at_0": "2020-01-31", "starts_at_1": "20:00", "admit_per_second": 100},
        **{"ends_at_0": "2099-01-01", "ends_at_1": "00:00", "late_payment": "refund"},
        **with_variants({}, ",,9.90,2"),
    }


@pytest.mark.parametrize(
    ("day", "time"),
    [
        ("2020-01-31", "20:00"),
        (" 2020/1/31", "8 pm"),
        ("2020年1月31日", "２０：００"),
        ("2020.01.31", "20点"),
    ],
)
def test_a_time_is_entered_in_the_named_zone(admin_client, form, settings, day, time):
    settings.TIME_ZONE = "Asia/Shanghai"
    admin_client.post(f"{SALES}/add/", form | {"starts_at_0": day, "starts_at_1": time})
    assert Sale.objects.get().starts_at == datetime(2020, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"starts_at_0": "01/02/2020"}, "year first"),
        ({"ends_at_0": "2019-01-01"}, "after the start"),
        ({"currency": "元"}, "three-letter"),
        ({"variants-0-stock": -1}, "greater than or equal to 0"),
    ],
)
def test_the_form_refuses_what_the_api_refuses(admin_client, form, change, message):
    assert message in admin_client.post(f"{SALES}/add/", form | change).text
    assert not Sale.objects.exists()


def test_saving_an_old_form_leaves_sold_and_stock_alone(admin_client, shop, form):
    confirmed(admin_client, f"{SALES}/add/", form | {"draft": []})
    sale = Sale.objects.get().pk
    path = f"{SALES}/{sale}/change/"
    opened = admin_client.get(path)
    assert opened.context["inline_admin_formsets"][0].forms[0].fields["stock"].disabled
    form = Page(opened).fields
    ordered(shop, sale, "a")
    saved = admin_client.post(path, form | {"title": "New", "variants-0-stock": 50})
    assert saved.status_code == 302
    assert (sale_row(sale).title, sale_row(sale).stock, sale_row(sale).sold) == ("New", 2, 1)
    form = Page(admin_client.get(path)).fields
    assert "fixed once" in admin_client.post(path, form | {"variants-0-price": "1"}).text
    assert_sound(sale)


def test_a_sale_with_a_claim_cannot_be_deleted(admin_client, shop):
    sale, unused = shop.create_sale(2), shop.create_sale(2)
    win(shop, sale, "a")
    refused = admin_client.post(f"{SALES}/{sale}/delete/", {"post": "yes"}, follow=True)
    assert "cannot be deleted" in refused.text
    admin_client.post(f"{SALES}/{unused}/delete/", {"post": "yes"})
    assert Sale.objects.get().pk == sale


def test_every_list_and_row_opens_and_orders_are_read_only(admin_client, shop):
    order = ordered(shop, shop.create_sale(2), "a")
    shop.pay(order, amount="1")
    for model in ("goods", "sale", "stockmovement", "order", "payment"):
        path = f"/admin/{'orders' if model in ('order', 'payment') else 'inventory'}/{model}/"
        row = admin_client.get(path).context["cl"].result_list[0]
        assert admin_client.get(f"{path}{row.pk}/change/").status_code == 200
        for query in ("q=%00", "q=" + "9" * 30, "sale=x", "sale=" + "9" * 30):
            assert admin_client.get(f"{path}?{query}").status_code in (200, 302), query
    for verb in ("change", "delete"):
        assert admin_client.post(f"/admin/orders/order/{order['id']}/{verb}/").status_code == 403


def test_orders_are_found_by_id_or_buyer(admin_client, shop):
    sale = shop.create_sale(3)
    order, _ = ordered(shop, sale, "张 三"), ordered(shop, sale, "b")
    for term in (f" {order['id']}\t", f"#{order['id']}", "张 三 "):
        found = admin_client.get("/admin/orders/order/", {"q": term}).context["cl"].result_list
        assert [str(row.pk) for row in found] == [order["id"]]


def test_the_export_survives_a_spreadsheet(admin_client, shop):
    names = ["张三", "=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "＝1", 'a,"b"\nc', "007"]
    sale = shop.create_sale(20)
    order_ids = [ordered(shop, sale, name, "k")["id"] for name in names]
    selection = {"action": "export", "select_across": 1, "_selected_action": order_ids[:1]}
    content = b"".join(admin_client.post("/admin/orders/order/", selection).streaming_content)
    assert content.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))[::-1]
    assert [row["id"] for row in rows] == [f"{order_id}\t" for order_id in order_ids]
    quoted = [f"'{name}" for name in names[1:8]]
    assert [row["buyer"] for row in rows] == ["张三", *quoted, names[8], "007\t"]
    assert rows[0]["amount"] == "9.90"


def test_the_console_shows_a_sale_live_without_reading_its_orders(admin_client, shop):
    sale = shop.create_sale(10)
    shop.pay(ordered(shop, sale, "paid"))
    shop.cancel("gone", ordered(shop, sale, "gone")["id"])
    ordered(shop, sale, "pending")
    win(shop, sale, "queued")
    shop.buy(sale, "queued", "again")

    def total(outcome):
        traffic = admin_client.get(f"{SALES}/{sale}/console/live").json()["traffic"]
        return sum(second.get(outcome, 0) for second in traffic)

    wait_for(lambda: total("limit_reached"), 5, every=0.2)
    assert (total("accepted"), total("ordered")) == (4, 3)
    with CaptureQueriesContext(connection) as queries:
        live = admin_client.get(f"{SALES}/{sale}/console/live").json()
    expected = {"left": 7, "queued": 1, "awaiting": 1, "paid": 1, "returned": 1, "waiting": 0}
    assert live["figures"].items() >= expected.items()
    assert live["holds"]
    assert not any("orders_order" in query["sql"] for query in queries)


def test_the_console_shows_a_broken_sale_and_reconciles_it(admin_client, shop):
    sale = shop.create_sale(10)
    tamper(sale, left=4)
    assert "stranded" in admin_client.get(f"{SALES}/{sale}/console/live").json()["verdict"]
    assert "audit failed" in admin_client.post(f"{SALES}/{sale}/console/audit", follow=True).text
    admin_client.post(f"{SALES}/{sale}/console/reconcile")
    assert admin_client.get(f"{SALES}/{sale}/console/live").json()["holds"]


def test_actions_work_once_and_are_logged_with_who_did_them(admin_client, admin_user, shop):
    sale = shop.create_sale(10)

    def act(action, **fields):
        return admin_client.post(f"{SALES}/{sale}/console/{action}", fields, follow=True).text

    act("pause")
    assert code(shop.buy(sale, "a", "k")) == "paused"
    act("resume")
    for _ in range(2):
        act("stock", delta="５", reason="<b>found</b>", nonce="n")
        act("copy", nonce="n")
    assert (left(sale), Sale.objects.count()) == (15, 2)
    assert Sale.objects.latest("pk").draft
    assert "more than the units left" in act("stock", delta=-99, reason="r")
    assert "whole number" in act("stock", delta="x", reason="r")
    act("end")
    assert code(shop.buy(sale, "a", "k")) == "ended"
    assert LogEntry.objects.filter(user=admin_user, object_id=str(sale)).count() == 5
    assert "&lt;b&gt;found" in admin_client.get(f"{SALES}/{sale}/history/").text


def test_each_action_and_the_export_check_their_permission(client, shop):
    sale, viewer = shop.create_sale(10), User.objects.create_user("viewer", is_staff=True)
    order = ordered(shop, sale, "a")
    payment = shop.pay(order, amount="1").json()
    client.force_login(viewer)
    assert client.get(f"{SALES}/{sale}/console/live").status_code == 403
    export = {"action": "export", "_selected_action": [order["id"]]}
    assert client.post("/admin/orders/order/", export).status_code == 403
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    assert "console/pause" not in client.get(f"{SALES}/{sale}/console/").text
    for action in ("pause", "resume", "end", "stock", "reconcile", "audit", "copy"):
        assert client.post(f"{SALES}/{sale}/console/{action}").status_code == 403
    refund = {"action": "refunded", "_selected_action": [payment["id"]]}
    client.post("/admin/orders/payment/", refund)
    assert Order.objects.get().refund_due
    viewer.user_permissions.add(Permission.objects.get(codename="change_payment"))
    client.post("/admin/orders/payment/", refund)
    assert not Order.objects.get().refund_due


def test_no_staff_member_but_a_superuser_sees_a_secret(client, shop, secrets):
    sale = sale_row(shop.create_sale(1, entry="queue", starts_in_s=600))
    owner, clerk = User.objects.get(), User.objects.create_user("clerk", is_staff=True)
    clerk.user_permissions.set(Permission.objects.all())
    client.force_login(clerk)
    pages = ["/admin/", "/admin/authtoken/tokenproxy/?_popup=1&_to_field=key"]
    for model in filter(admin.site.is_registered, apps.get_models()):
        path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        pages.append(path)
        for row in model.objects.all():
            pages += [f"{path}{row.pk}/{view}/" for view in ("change", "history", "delete")]
    shown = "".join(client.get(page).text for page in pages)
    assert f"/admin/auth/user/{owner.pk}/change/" in shown
    assert [
        text for text in (secrets["OPERATOR_TOKEN"], sale.seed, owner.password) if text in shown
    ] == []
    assert client.post("/admin/authtoken/tokenproxy/add/", {"user": clerk.pk}).status_code == 403
    for guess in (
        "authtoken/tokenproxy/?key",
        "auth/user/?auth_token__key",
        "auth/user/?password",
        "auth/group/?user__auth_token__key",
        "auth/group/?user__auth_token__pk",
        "inventory/sale/?seed",
        "inventory/goods/?sales__seed",
        "orders/order/?sale__seed",
    ):
        assert client.get(f"/admin/{guess}__startswith=a").status_code in (400, 403), guess
    client.force_login(owner)
    assert secrets["OPERATOR_TOKEN"] in client.get("/admin/authtoken/tokenproxy/").text


def test_missing_workers_and_beat_show_in_the_console(admin_client, shop, settings):
    live = f"{SALES}/{shop.create_sale(1)}/console/live"
    assert "No worker is running" in admin_client.get("/admin/").text
    heartbeats.record("settlement")
    (warning,) = admin_client.get(live).json()["warnings"]
    assert warning.startswith("Beat is not running")
    heartbeats.record(heartbeats.BEAT)
    assert admin_client.get(live).json()["warnings"] == []
    settings.SECKILL_WEBHOOK_URL = "http://127.0.0.1/"
    assert "webhooks queue" in admin_client.get("/admin/").text


def test_a_long_list_says_that_it_stopped_counting_and_every_page_can_be_reached(
    admin_client, shop, monkeypatch
):
    sale = shop.create_sale(9)
    for number in range(7):
        ordered(shop, sale, f"buyer-{number}")
    monkeypatch.setattr(base, "ROWS_COUNTED_AHEAD", 4)
    monkeypatch.setattr(order_admin.OrderAdmin, "list_per_page", 2)
    pages = [admin_client.get("/admin/orders/order/", {"p": page}).text for page in (1, 2, 3, 4)]
    assert "4+ orders" in pages[0]
    assert "Select all 4+ orders" in pages[0]
    assert "6+ orders" in pages[1]
    assert "7 orders" in pages[2]
    assert "buyer-0" in pages[3]


def test_a_list_keeps_the_context_that_its_caller_adds(rf, admin_user):
    request = rf.get(f"{SALES}/")
    request.user = admin_user
    shown = admin.site.get_model_admin(Sale).changelist_view(request, {"title": "Mine"})
    assert (shown.context_data["title"], len(shown.context_data["extra_pages"])) == ("Mine", 1)
