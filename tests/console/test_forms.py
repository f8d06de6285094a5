"""Every form saves only what was edited, adds only once, and leaves a History."""

from datetime import UTC, datetime

import pytest
from django.contrib import admin
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.core import signing
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from inventory.models import Block, Campaign, Goods, Sale
from seckill.console.editing import ChangeForm
from tests.console.browsing import Page, with_variants
from tests.support import assert_sound, at_once, in_thread, sale_row, wait_until_blocked

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"
CHINESE = {"Accept-Language": "zh-CN"}


def test_a_stale_form_is_refused_and_keeps_what_was_typed_and_shows_what_differs(
    admin_client, shop
):
    sale = shop.create_sale(1, starts_at="2098-01-01T00:00Z", ends_at="2099-01-01T00:00Z")
    path = f"{SALES}/{sale}/change/"
    form = Page(admin_client.get(path)).fields
    shop.operate("PATCH", f"sales/{sale}", {"entry": "queue", "starts_at": "2098-02-02T00:00Z"})
    refused = Page(admin_client.post(path, form | {"title": "New"}))
    assert {
        "Entry rule: Open to all → Waiting room",
        "Starts at: 2098-01-01 00:00:00 → 2098-02-02 00:00:00",
    } <= set(refused.texts)
    assert (refused.fields["title"], sale_row(sale).title) == (["New"], "")
    assert admin_client.post(path, refused.fields | {"entry": "queue"}).status_code == 302
    assert (sale_row(sale).title, sale_row(sale).entry) == ("New", "queue")


def set_variants(shop, sale, lines):
    listed = [
        dict(zip(("sku", "name", "price", "stock"), line.split(","), strict=True))
        for line in lines.split()
    ]
    shop.operate("PATCH", f"sales/{sale}", {"variants": listed}).raise_for_status()


def variants_of(sale):
    listed = sale_row(sale).variants.all()
    return " ".join(f"{each.sku},{each.name},{each.price:.0f},{each.stock}" for each in listed)


@pytest.fixture
def sizes(admin_client, shop):
    """Returns a draft with two sizes, its address, and its opened form."""
    sale = shop.create_sale({"S": 1, "L": 1}, draft=True, price="50", starts_in_s=600)
    path = f"{SALES}/{sale}/change/"
    return sale, path, Page(admin_client.get(path)).fields


def test_a_colleagues_price_is_not_lost_to_two_new_sizes(admin_client, shop, sizes):
    sale, path, form = sizes
    set_variants(shop, sale, "S,,45,1 L,,45,1")
    refused = Page(admin_client.post(path, with_variants(form, "XL,,50,2", "XXL,,50,2")))
    assert "Price: S, 50.00; L, 50.00 → S, 45.00; L, 45.00" in refused.texts
    assert (refused.fields["variants-3-sku"], variants_of(sale)) == (["XXL"], "S,,45,1 L,,45,1")


def test_a_stale_form_can_be_saved_after_a_colleague_has_removed_a_size(admin_client, shop, sizes):
    sale, path, form = sizes
    set_variants(shop, sale, "L,,50,1")
    refused = Page(admin_client.post(path, form))
    assert admin_client.post(path, refused.fields).status_code == 302
    assert variants_of(sale) == "S,,50,1 L,,50,1"


def test_rows_are_edited_added_moved_and_deleted(admin_client, sizes):
    sale, path, form = sizes
    form = with_variants(form, "M,,7,3", "XS,,8,4") | {"variants-3-position": "2"}
    admin_client.post(path, form | {"variants-0-DELETE": "on", "variants-1-name": "Large"})
    assert variants_of(sale) == "XS,,8,4 L,Large,50,1 M,,7,3"
    emptied = {f"variants-{row}-DELETE": "on" for row in range(3)}
    assert (
        "Keep at least one"
        in admin_client.post(path, Page(admin_client.get(path)).fields | emptied).text
    )


@pytest.mark.parametrize(
    ("price", "stored"), [("1,299", None), ("1,299.00", 1299), ("¥1299", 1299)]
)
def test_a_comma_in_a_price_is_never_another_cell(admin_client, sizes, price, stored):
    sale, path, form = sizes
    answer = admin_client.post(path, form | {"variants-0-price": price})
    assert ("This may be 1299" in answer.text) == (stored is None)
    assert variants_of(sale) == f"S,,{stored or 50},1 L,,50,1"


def test_a_size_is_added_to_a_live_sale_that_was_restocked_meanwhile(admin_client, shop):
    sale = shop.create_sale({"S": 1, "L": 1}, price="5")
    form = Page(admin_client.get(f"{SALES}/{sale}/change/")).fields
    shop.operate("POST", f"sales/{sale}/stock", {"sku": "S", "delta": 4, "reason": "r"})
    admin_client.post(f"{SALES}/{sale}/change/", with_variants(form, "XL,,5,2"))
    assert variants_of(sale) == "S,,5,5 L,,5,1 XL,,5,2"
    assert_sound(sale)


def test_a_second_click_on_save_is_not_stale(admin_client, sizes):
    sale, path, form = sizes
    form = with_variants(form, "M,,5,3") | {"currency": "usd", "ends_at_0": "2099/1/1"}
    assert [admin_client.post(path, form).status_code for _ in range(2)] == [302, 302]
    assert variants_of(sale) == "S,,50,1 L,,50,1 M,,5,3"


@pytest.mark.parametrize(("model", "field"), [(Sale, "title"), (Goods, "name")])
def test_of_two_saves_at_once_the_later_sees_the_earlier(
    admin_client, admin_user, shop, monkeypatch, model, field
):
    shop.create_sale(1)
    path = f"/admin/inventory/{model._meta.model_name}/{model.objects.get().pk}/change/"
    form, colleague, rivals = Page(admin_client.get(path)).fields, Client(), []
    colleague.force_login(admin_user)
    save = ChangeForm.save

    def save_once_a_rival_waits(*args, **kwargs):
        monkeypatch.undo()
        rivals.append(in_thread(lambda: colleague.post(path, form | {field: "Theirs"})))
        wait_until_blocked()
        return save(*args, **kwargs)

    monkeypatch.setattr(ChangeForm, "save", save_once_a_rival_waits)
    assert admin_client.post(path, form | {field: "Mine"}).status_code == 302
    assert "→ Mine" in rivals[0].result().text


def test_a_drafts_new_stock_is_refused_once_a_colleague_has_published_it(admin_client, shop):
    sale = shop.create_sale(5, draft=True)
    path = f"{SALES}/{sale}/change/"
    form = Page(admin_client.get(path)).fields
    shop.operate("PATCH", f"sales/{sale}", {"draft": False})
    refused = admin_client.post(path, form | {"variants-0-stock": "50", "title": "New"})
    assert "Draft: Yes → No" in refused.text
    admin_client.post(path, Page(refused).fields | {"draft": []})
    assert (sale_row(sale).stock, sale_row(sale).title) == (5, "New")


def test_a_form_that_cannot_say_what_it_showed_is_refused_once(admin_client):
    path = f"/admin/inventory/goods/{Goods.objects.create(name='Tea').pk}/change/"
    refused = admin_client.post(path, {"name": "Chai", "opened": "signed with an old key"})
    assert ("too old" in refused.text, Goods.objects.get().name) == (True, "Tea")
    admin_client.post(path, Page(refused).fields)
    assert Goods.objects.get().name == "Chai"


def test_a_users_form_does_not_carry_the_hash_of_their_password(admin_client, admin_user):
    (shown,) = Page(admin_client.get(f"/admin/auth/user/{admin_user.pk}/change/")).fields["opened"]
    carried = signing.Signer(salt="seckill.forms.opened").unsign_object(shown)
    assert ("username" in carried, "password" in carried) == (True, False)


@pytest.mark.parametrize("start", ["2020-01-31T20:00:30.25Z", "2020-10-25T00:30:00Z"])
def test_an_unedited_time_neither_changes_nor_blocks_a_save(admin_client, shop, settings, start):
    settings.TIME_ZONE = "Europe/Berlin"  # The second of these starts is in Berlin's repeated hour.
    sale = shop.create_sale(1, starts_at=start)
    path = f"{SALES}/{sale}/change/"
    form = Page(admin_client.get(path, headers=CHINESE)).fields
    assert form["starts_at_1"][0] in ("21:00:30", "02:30:00")
    assert admin_client.post(path, form | {"title": "新"}, headers=CHINESE).status_code == 302
    assert (sale_row(sale).title, sale_row(sale).starts_at) == ("新", datetime.fromisoformat(start))


@pytest.mark.parametrize("model", [Sale, Goods, Campaign, Block, Group, User])
def test_a_double_click_on_save_adds_one(admin_client, admin_user, model):
    typed = {"goods": Goods.objects.create(name="Tea").pk, "currency": "CNY"}
    typed |= {"starts_at_0": "2020-01-01", "ends_at_0": "2099-01-01"}
    typed |= {"variants-0-price": "1", "variants-0-stock": "3"}
    typed |= dict.fromkeys(("starts_at_1", "ends_at_1"), "8:00")
    typed |= dict.fromkeys(("name", "buyer", "username", "password1", "password2"), "Kx7-unusual")
    path = f"/admin/{model._meta.app_label}/{model._meta.model_name}/add/"
    before = model.objects.count()
    form, twin = Page(admin_client.get(path)).fields | typed, Client()
    twin.force_login(admin_user)
    first, second = at_once(lambda: admin_client.post(path, form), lambda: twin.post(path, form))
    assert (first.url, model.objects.count()) == (second.url, before + 1)
    if model in (Sale, Goods):  # A form that is opened anew adds another row.
        admin_client.post(path, Page(admin_client.get(path)).fields | typed)
        assert model.objects.count() == before + 2


def test_history_has_old_and_new_values_in_the_readers_language(admin_client, shop, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    sale = shop.create_sale(1, starts_at="2098-01-01T00:00Z", ends_at="2099-01-01T00:00Z")
    form = Page(admin_client.get(f"{SALES}/{sale}/change/")).fields
    admin_client.post(f"{SALES}/{sale}/change/", form | {"entry": "queue", "title": "<New>"})
    shop.operate("PATCH", f"sales/{sale}", {"starts_at": "2098-02-02T00:00Z"})
    admin_client.post(f"{SALES}/{sale}/console/pause", headers=CHINESE)
    english = Page(admin_client.get(f"{SALES}/{sale}/history/")).texts
    assert {
        "Title: – → <New>",
        "Entry rule: Open to all → Waiting room",
        "Starts at: 2098-01-01 08:00:00 → 2098-02-02 08:00:00",
        "Paused.",
    } <= set(english)
    assert "→ 排队" in admin_client.get(f"{SALES}/{sale}/history/", headers=CHINESE).text
    assert sale_row(sale).starts_at == datetime(2098, 2, 2, tzinfo=UTC)


def test_a_deleted_users_actions_stay_on_record(admin_client, shop):
    sale, operator = shop.create_sale(1), User.objects.get(username="operator")
    shop.operate("POST", f"sales/{sale}/pause")
    admin_client.post(f"/admin/auth/user/{operator.pk}/delete/", {"post": "yes"})
    assert {"operator (deleted)", "Paused."} <= set(
        Page(admin_client.get(f"{SALES}/{sale}/history/")).texts
    )
    listed = admin_client.get("/admin/auth/user/").context["cl"].result_list
    assert [user.username for user in listed] == ["admin"]


def signed_in_with(client, *codenames):
    clerk = User.objects.get_or_create(username="clerk", is_staff=True)[0]
    clerk.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    client.force_login(clerk)


@pytest.mark.parametrize("verb", ["add", "change"])
def test_a_form_that_is_sent_again_needs_its_permission_again(client, verb):
    goods = Goods.objects.create(name="Tea")
    path = "/admin/inventory/goods/" + ("add/" if verb == "add" else f"{goods.pk}/change/")
    signed_in_with(client, f"{verb}_goods")
    form = Page(client.get(path)).fields | {"name": "Chai"}
    assert client.post(path, form).status_code == 302
    signed_in_with(client)
    Goods.objects.update(name="Secret")
    assert client.post(path, form).status_code == 403
    assert "Secret" not in client.get("/admin/").text


def test_one_who_may_only_add_is_not_told_how_a_row_differs(client):
    path = f"/admin/inventory/goods/{Goods.objects.create(name='Tea').pk}/change/"
    signed_in_with(client, "change_goods")
    form = Page(client.get(path)).fields
    signed_in_with(client, "add_goods")
    Goods.objects.update(name="Secret")
    refused = client.post(path, form | {"_saveasnew": "1"})
    assert (refused.status_code, "Secret" in refused.text) == (403, False)


def test_one_who_may_not_change_a_sale_cannot_lock_it(client, shop):
    path = f"{SALES}/{shop.create_sale(1)}/change/"
    signed_in_with(client, "view_sale")
    with CaptureQueriesContext(connection) as queries:
        assert client.post(path).status_code == 403
    assert [query for query in queries if "inventory_sale" in query["sql"]] == []


def test_a_twin_is_looked_for_only_in_the_history_since_its_form_was_shown(admin_client):
    path = f"/admin/inventory/goods/{Goods.objects.create(name='Tea').pk}/change/"
    admin_client.post(path, {"name": "Chai"})
    earlier, form = LogEntry.objects.get().pk, Page(admin_client.get(path)).fields
    with CaptureQueriesContext(connection) as queries:
        admin_client.post(path, form)
    (search,) = (query["sql"] for query in queries if " LIKE " in query["sql"])
    assert f'"django_admin_log"."id" > {earlier} ' in search


def test_a_sales_form_is_built_once_and_its_page_reads_the_variants_twice(
    admin_client, sizes, monkeypatch
):
    _sale, path, form = sizes
    with CaptureQueriesContext(connection) as queries:
        admin_client.get(path)
    reads = [query for query in queries if 'FROM "inventory_variant"' in query["sql"]]
    built, build = [], admin.ModelAdmin.get_form
    monkeypatch.setattr(
        admin.ModelAdmin,
        "get_form",
        lambda *args, **kwargs: built.append(1) or build(*args, **kwargs),
    )
    assert admin_client.post(path, form | {"title": "New"}).status_code == 302
    assert (len(built), len(reads)) == (1, 2)


@pytest.mark.parametrize("stock", [1, {"S": 1, "L": 1}])
@pytest.mark.parametrize(("currency", "decimals"), [("CNY", ".00"), ("JPY", "")])
def test_a_viewer_sees_prices_with_their_currencys_decimals(
    client, shop, stock, currency, decimals
):
    sale = shop.create_sale(stock, price="50", list_price="80", currency=currency)
    signed_in_with(client, "view_sale")
    texts = Page(client.get(f"{SALES}/{sale}/change/")).texts
    assert {f"50{decimals} {currency}", f"80{decimals} {currency}"} <= set(texts)
    assert [text for text in texts if ".0000" in text] == []


def test_an_only_variant_is_a_row_like_any_other(admin_client, shop):
    sale = shop.create_sale(5, draft=True, price="50")
    path = f"{SALES}/{sale}/change/"
    admin_client.post(path, Page(admin_client.get(path)).fields | {"variants-0-price": "¥45"})
    assert variants_of(sale) == ",,45,5"
    assert "Price: 50.00 → 45.00" in Page(admin_client.get(f"{SALES}/{sale}/history/")).texts
    form = with_variants(Page(admin_client.get(path)).fields, "L,,7,3")
    assert "needs a SKU" in admin_client.post(path, form).text
    admin_client.post(path, form | {"variants-0-sku": "S"})
    assert variants_of(sale) == "S,,45,5 L,,7,3"


def test_publishing_by_the_form_is_no_change_of_the_variants(admin_client, sizes):
    sale, path, form = sizes
    admin_client.post(path, form | {"draft": []})
    history = Page(admin_client.get(f"{SALES}/{sale}/history/")).texts
    assert [line for line in history if "→" in line] == ["Draft: Yes → No"]


def test_a_draft_gets_its_new_stock_in_the_save_that_publishes_it(admin_client, sizes):
    sale, path, form = sizes
    admin_client.post(path, form | {"draft": [], "variants-0-stock": "9"})
    assert (sale_row(sale).draft, variants_of(sale)) == (False, "S,,50,9 L,,50,1")
