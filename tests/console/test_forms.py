"""Every form saves only what was edited, adds only once, and leaves a History."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.test import Client

from inventory.models import Block, Goods, Sale
from tests.console.browsing import Page
from tests.support import at_once, later, sale_row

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


def test_that_holds_for_goods_and_users_too(admin_client):
    goods, clerk = (
        Goods.objects.create(name="Tea"),
        User.objects.create(username="c", is_staff=True),
    )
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


@pytest.mark.parametrize("start", ["2020-01-31T20:00:30.25Z", "2020-10-25T00:30:00Z"])
def test_an_unedited_time_neither_changes_nor_blocks_a_save(admin_client, shop, settings, start):
    settings.TIME_ZONE = "Europe/Berlin"  # Where the second time came twice.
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
    path, before = (
        f"/admin/{model._meta.app_label}/{model._meta.model_name}/add/",
        model.objects.count(),
    )
    form, twin = Page(admin_client.get(path)).fields | typed, Client()
    twin.force_login(admin_user)
    first, second = at_once(lambda: admin_client.post(path, form), lambda: twin.post(path, form))
    assert (first.url, model.objects.count()) == (second.url, before + 1)
    if model in (Sale, Goods):  # A second showing of the form is a second wish.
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
