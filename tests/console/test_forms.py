"""Every form saves only what was edited, adds only once, and leaves a History."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.core import signing
from django.test import Client

from inventory.models import Block, Goods, Sale
from seckill.console.change_form import ChangeForm
from tests.console.browsing import Page
from tests.support import assert_sound, at_once, in_thread, later, sale_row, wait_until_blocked

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"
CHINESE = {"Accept-Language": "zh-CN"}


def test_an_old_form_undoes_nothing_that_a_colleague_did(admin_client, shop):
    sale = shop.create_sale({"S": 1, "L": 1}, starts_in_s=600)
    path, start = f"{SALES}/{sale}/change/", later(hours=1)
    form = Page(admin_client.get(path)).fields
    changes = {"starts_at": start.isoformat(), "per_buyer_limit": 4, "draft": True}
    shop.operate("PATCH", f"sales/{sale}", changes).raise_for_status()
    refused = admin_client.post(path, form | {"title": "x" * 300})
    assert admin_client.post(path, Page(refused).fields | {"title": "New"}).status_code == 302
    row = sale_row(sale)
    assert (row.title, row.starts_at, row.per_buyer_limit, row.draft) == ("New", start, 4, True)


def test_an_old_form_of_goods_or_of_a_user_undoes_nothing_either(admin_client):
    goods = Goods.objects.create(name="Tea")
    clerk = User.objects.create(username="c", is_staff=True)
    clerk.user_permissions.set(Permission.objects.all()[:2])
    paths = (f"/admin/inventory/goods/{goods.pk}/change/", f"/admin/auth/user/{clerk.pk}/change/")
    forms = [Page(admin_client.get(path)).fields for path in paths]
    Goods.objects.update(description="Green")
    User.objects.filter(pk=clerk.pk).update(is_staff=False)
    clerk.user_permissions.clear()
    for path, form in zip(paths, forms, strict=True):
        admin_client.post(path, form | {"name": "Chai", "first_name": "Cy"})
    clerk.refresh_from_db()
    assert Goods.objects.values_list("name", "description").get() == ("Chai", "Green")
    assert (clerk.first_name, clerk.is_staff, clerk.user_permissions.count()) == ("Cy", False, 0)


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
    """Returns a draft with two sizes, its address, and a function that retypes its sizes."""
    sale = shop.create_sale({"S": 1, "L": 1}, draft=True, price="5", currency="JPY")
    path = f"{SALES}/{sale}/change/"
    form = Page(admin_client.get(path)).fields
    small, large = form["variants"][0].split()

    def retyped(lines):
        lines = lines.replace("S,,5,1", small).replace("L,,5,1", large)
        return form | {"variants": lines.replace(" ", "\r\n")}

    return sale, path, retyped


@pytest.mark.parametrize(
    ("theirs", "mine", "merged"),
    [
        ("S,Small,5,1 L,,5,1", "S,,5,1 L,Large,5,1", "S,Small,5,1 L,Large,5,1"),
        ("S,,5,9 L,,5,1", "S,,5,1 L,,5,1 XL,,5,2", "S,,5,9 L,,5,1 XL,,5,2"),
        ("S,,5,1 M,,5,3 L,,5,1", "S,,5,1 L,,5,1 XL,,5,2", "S,,5,1 M,,5,3 L,,5,1 XL,,5,2"),
        ("S,,5,1 L,,5,1 XL,,5,2", "L,,5,1", "L,,5,1 XL,,5,2"),
        ("L,,5,1", "S,,5,1 L,,6,1", "L,,6,1"),
        ("S,,5,9 L,,5,1", "L,,5,1 S,,5,1", "L,,5,1 S,,5,9"),
    ],
)
def test_two_edits_of_the_sizes_are_merged_by_line(admin_client, shop, sizes, theirs, mine, merged):
    sale, path, retyped = sizes
    set_variants(shop, sale, theirs)
    assert admin_client.post(path, retyped(mine)).status_code == 302
    assert variants_of(sale) == merged


@pytest.mark.parametrize(
    ("theirs", "mine", "named"),
    [
        ("S,<Small>,5,1 L,,5,1", "S,Tiny,5,1 L,,5,1", ("“S,<Small>,5", "“S,Tiny,5,1”")),
        ("S,,5,9 L,,5,1", "L,,5,1", (",9”", "“(nothing)”")),
        ("L,,5,1", "S,Tiny,5,1 L,,5,1", ("“(nothing)”", "“S,Tiny,5,1”")),
        ("S,,5,1 L,,5,1 M,,5,3", "S,,5,1 L,,5,1 m,,5,4", (",3”", "“m,,5,4”")),
        ("L,,5,1 S,,5,1", "S,Tiny,5,1 L,,5,1", ("“L,,5", "“S,Tiny,5,1")),
        ("S,,5,9 L,,5,1", "S,,5,1 L,,5,1 L,,5,2", ("Another variant of this sale has this SKU",)),
    ],
)
def test_edits_of_the_sizes_that_cannot_be_merged_are_refused_with_the_cause(
    admin_client, shop, sizes, theirs, mine, named
):
    sale, path, retyped = sizes
    set_variants(shop, sale, theirs)
    text = " ".join(Page(admin_client.post(path, retyped(mine))).texts)
    assert [part for part in named if part not in text] == []
    assert variants_of(sale) == theirs


def test_a_colleagues_new_size_outlasts_a_line_that_cannot_be_read(admin_client, shop, sizes):
    sale, path, retyped = sizes
    set_variants(shop, sale, "S,,5,1 L,,5,1 M,,5,3")
    form = Page(admin_client.post(path, retyped("S,,5,1 L,,5,1 XL,oops"))).fields
    admin_client.post(path, form | {"variants": form["variants"][0].replace("oops", ",5,2")})
    assert variants_of(sale) == "S,,5,1 L,,5,1 M,,5,3 XL,,5,2"


def test_a_size_is_added_to_a_live_sale_that_was_restocked_meanwhile(admin_client, shop):
    sale = shop.create_sale({"S": 1, "L": 1}, price="5")
    form = Page(admin_client.get(f"{SALES}/{sale}/change/")).fields
    shop.operate("POST", f"sales/{sale}/stock", {"sku": "S", "delta": 4, "reason": "r"})
    form["variants"][0] += "XL,,5,2"
    admin_client.post(f"{SALES}/{sale}/change/", form)
    assert variants_of(sale) == "S,,5,5 L,,5,1 XL,,5,2"
    assert_sound(sale)


def test_a_clash_names_both_values_as_the_form_does(admin_client, shop):
    sale = shop.create_sale(1, starts_at="2098-01-01T00:00Z", ends_at="2099-01-01T00:00Z")
    form = Page(admin_client.get(f"{SALES}/{sale}/change/")).fields
    shop.operate("PATCH", f"sales/{sale}", {"entry": "queue", "starts_at": "2098-02-02T00:00Z"})
    mine = form | {"entry": "captcha", "starts_at_1": "9:00"}
    text = admin_client.post(f"{SALES}/{sale}/change/", mine).text
    assert "“Waiting room”. You entered “Captcha”" in text
    assert "“2098-02-02 00:00:00”. You entered “2098-01-01 9:00”" in text


def test_a_second_click_on_save_does_not_clash_with_the_first(admin_client, sizes):
    _sale, path, retyped = sizes
    form = retyped("S,,5,1 L,,5,1 M\t\t5\t3") | {"currency": "usd", "ends_at_0": "2099/1/1"}
    assert [admin_client.post(path, form).status_code for _ in range(2)] == [302, 302]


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
    assert "changed this to “Mine”" in rivals[0].result().text


def test_a_drafts_new_stock_is_refused_once_a_colleague_has_published_it(admin_client, shop):
    sale = shop.create_sale(5, draft=True)
    path = f"{SALES}/{sale}/change/"
    form = Page(admin_client.get(path)).fields
    shop.operate("PATCH", f"sales/{sale}", {"draft": False})
    refused = admin_client.post(path, form | {"stock": "50", "title": "New"})
    assert "Stock can no longer be changed here, so “50” cannot be saved." in refused.text
    admin_client.post(path, Page(refused).fields)
    assert (sale_row(sale).stock, sale_row(sale).title) == (5, "New")


def test_a_form_that_cannot_say_what_it_showed_is_refused_once(admin_client):
    path = f"/admin/inventory/goods/{Goods.objects.create(name='Tea').pk}/change/"
    refused = admin_client.post(path, {"name": "Chai", "shown": "signed with an old key"})
    assert ("too old" in refused.text, Goods.objects.get().name) == (True, "Tea")
    admin_client.post(path, Page(refused).fields)
    assert Goods.objects.get().name == "Chai"


def test_a_users_form_does_not_carry_the_hash_of_their_password(admin_client, admin_user):
    (shown,) = Page(admin_client.get(f"/admin/auth/user/{admin_user.pk}/change/")).fields["shown"]
    carried = signing.Signer(salt="seckill.forms.shown").unsign_object(shown)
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


@pytest.mark.parametrize("model", [Sale, Goods, Block, Group, User])
def test_a_double_click_on_save_adds_one(admin_client, admin_user, model):
    typed = {"goods": Goods.objects.create(name="Tea").pk, "price": "1", "currency": "CNY"}
    typed |= {"starts_at_0": "2020-01-01", "ends_at_0": "2099-01-01", "stock": "3"}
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
