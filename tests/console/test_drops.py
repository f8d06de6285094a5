"""Checks that an operator can prepare a drop in the admin: variants, drafts, imports and blocks."""

import pytest
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile

from inventory.models import Block, Goods, Sale
from tests.console.browsing import Page, confirmed, with_variants
from tests.support import assert_sound, code, left_by_variant, ordered, sale_row, win

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"


def shown_form(client, path):
    return {name: value for name, (value,) in Page(client.get(path)).fields.items()}


def test_variants_are_typed_and_one_is_added_later(admin_client, shop):
    form = shown_form(admin_client, f"{SALES}/add/")
    assert form["max_holds_per_buyer"] == "3"
    form |= {"goods": Goods.objects.create(name="Shoe").pk, "currency": "CNY"}
    form |= {
        "starts_at_0": "2020-01-01",
        "starts_at_1": "8:00",
        "ends_at_0": "2099-01-01",
        "ends_at_1": "8:00",
    }
    assert "This field is required" in admin_client.post(f"{SALES}/add/", form).text
    form = with_variants(form, "S,,9.90,1", "M,,,2") | {"variants-0-name": "Small, red"}
    assert "This field is required" in admin_client.post(f"{SALES}/add/", form).text
    typed = {"variants-1-price": "12,50", "required_claim": "tier=gold"}
    confirmed(admin_client, f"{SALES}/add/", form | typed | {"draft": []})
    sale, shop.claims["a"] = Sale.objects.get().pk, {"tier": "gold"}
    assert ordered(shop, sale, "a", sku="M")["amount"] == "12.50"
    old_form = shown_form(admin_client, f"{SALES}/{sale}/change/")
    admin_client.post(f"{SALES}/{sale}/console/stock", {"sku": "S", "delta": 4, "reason": "r"})
    assert (
        admin_client.post(f"{SALES}/{sale}/change/", old_form | {"title": "New"}).status_code == 302
    )
    form = shown_form(admin_client, f"{SALES}/{sale}/change/")
    admin_client.post(f"{SALES}/{sale}/change/", with_variants(form, "L,,1,7"))
    assert left_by_variant(sale) == [5, 1, 7]
    figures = admin_client.get(f"{SALES}/{sale}/console/live").json()["figures"]
    assert (figures["left-1"], figures["sold-1"], figures["stock-1"]) == (1, 1, 2)
    admin_client.post(f"{SALES}/{sale}/console/copy")
    assert [str(each) for each in Sale.objects.latest("pk").variants.all()] == [
        "Small, red (S)",
        "M",
        "L",
    ]
    assert_sound(sale)


def test_a_typed_price_with_two_readings_is_refused_unless_its_currency_decides(admin_client):
    form = shown_form(admin_client, f"{SALES}/add/")
    form = with_variants(form, "A,Small,1.200,1") | {"goods": Goods.objects.create(name="Shoe").pk}
    form |= {"starts_at_0": "2020-01-01", "ends_at_0": "2100-01-01"}
    form |= {"starts_at_1": "8:00", "ends_at_1": "8:00"}
    refused = admin_client.post(f"{SALES}/add/", form | {"currency": "EUR"})
    assert "This may be 1200 or 1.2." in refused.text
    admin_client.post(f"{SALES}/add/", form | {"currency": "jod"})
    assert Sale.objects.get().shown_price == "1.200 JOD"


def test_an_order_is_found_and_exported_with_the_shops_names(admin_client, shop):
    order = ordered(shop, shop.create_sale({"007": 1}), "a", reference="=cart")
    assert order["id"] in admin_client.get("/admin/orders/order/", {"q": "=cart"}).text
    export = admin_client.post(
        "/admin/orders/order/", {"action": "export", "_selected_action": order["id"]}
    )
    assert b""""007\t","'=cart",""" in b"".join(export.streaming_content)


def test_drafts_are_previewed_and_published_together(admin_client, shop):
    drafts = [shop.create_sale(1, draft=True, entry=entry) for entry in ("open", "queue")]
    shop.create_sale(1)
    preview = admin_client.get(f"{SALES}/{drafts[1]}/preview/").text
    assert "Mechanical keyboard" in preview
    assert sale_row(drafts[1]).seed not in preview
    assert admin_client.get(f"{SALES}/{drafts[0]}/console/live").json()["holds"]
    page = admin_client.get(f"{SALES}/?state=draft")
    assert len(page.context["cl"].result_list) == 2
    action = {"action": "publish", "select_across": 1, "_selected_action": drafts[0]}
    assert "Published: 2" in confirmed(admin_client, f"{SALES}/", action).text
    win(shop, drafts[0], "a")


def test_an_upload_is_shown_first_and_imported_when_confirmed(admin_client):
    template = b"".join(admin_client.get(f"{SALES}/import/template").streaming_content)
    content = (template.decode("utf-8-sig") + ",<b>茶</b>,,,5,7\n").encode("gbk")
    form = {"currency": "CNY", "starts_at": "2030-1-1 8:00", "ends_at": "2030-1-2"}
    page = admin_client.post(
        f"{SALES}/import/", form | {"file": SimpleUploadedFile("a.csv", content)}
    )
    assert "name its encoding" in page.text
    form |= {"encoding": "GBK", "name": page.context["name"], "content": page.context["content"]}
    page = admin_client.post(f"{SALES}/import/", form)
    assert "&lt;b&gt;茶" in page.text
    form["confirm"] = page.context["shown"]
    assert "New, published" in admin_client.post(f"{SALES}/import/", form | {"publish": "on"}).text
    assert not Sale.objects.exists()
    assert "1 new" in admin_client.post(f"{SALES}/import/", form, follow=True).text
    assert Sale.objects.get().draft


def test_one_who_may_only_view_cannot_import_or_publish(client, shop):
    sale = shop.create_sale({"A-1": 1}, draft=True)
    viewer = User.objects.create_user("v", is_staff=True)
    client.force_login(viewer)
    assert client.get(f"{SALES}/{sale}/preview/").status_code == 403
    viewer.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
    assert "A-1" in client.get(f"{SALES}/{sale}/change/").text
    assert client.post(f"{SALES}/import/").status_code == 403
    assert client.post(f"{SALES}/{sale}/console/publish").status_code == 403
    client.post(f"{SALES}/", {"action": "publish", "_selected_action": sale})
    assert code(shop.get(f"/api/v1/sales/{sale}")) == "not_found"


def test_a_buyer_is_blocked_and_unblocked(admin_client):
    admin_client.post("/admin/inventory/block/add/", {"buyer": " bot ", "reason": "Fraud"})
    block = Block.objects.get(buyer="bot")
    admin_client.post(f"/admin/inventory/block/{block.pk}/delete/", {"post": "yes"})
    assert not Block.objects.exists()


def test_a_raffle_is_made_watched_and_copied(admin_client, shop):
    form = shown_form(admin_client, f"{SALES}/add/")
    form |= {"goods": Goods.objects.create(name="Shoe").pk, "currency": "CNY", "entry": "raffle"}
    form |= {"starts_at_0": "2020-01-01", "ends_at_0": "2099-01-01"}
    form = with_variants(form, "S,,1,1", "L,,1,1")
    form |= {"starts_at_1": "8:00", "ends_at_1": "8:00"}
    assert "needs the time of its draw" in admin_client.post(f"{SALES}/add/", form).text
    form |= {"draw_at_0": "2090-01-01", "draw_at_1": "8:00", "draft": []}
    confirmed(admin_client, f"{SALES}/add/", form)
    sale = Sale.objects.get()
    entry = shop.entry("PUT", sale.pk, "<ann>", sku="L").json()
    shown = " ".join(Page(admin_client.get(f"{SALES}/{sale.pk}/console/")).texts)
    assert "S 1 0 0 0 0 0 0 0 0 L 1 1 1 0 0 0 0 0 0" in shown
    for query, count in (({"q": entry["id"]}, 1), ({"q": "<ann>"}, 1), ({"state": "won"}, 0)):
        assert Page(admin_client.get("/admin/orders/entry/", query)).texts.count("<ann>") == count
    admin_client.post(f"{SALES}/{sale.pk}/console/copy")
    copy = Sale.objects.latest("pk")
    assert (copy != sale, copy.draw_at - copy.starts_at) == (True, sale.draw_at - sale.starts_at)
