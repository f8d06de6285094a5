"""The admin's lists say what an operator needs, and nothing that they may not see."""

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission, User

from inventory.models import Sale
from tests.console.browsing import Page, with_variants
from tests.entries import draw, raffle
from tests.support import ordered

SALES = "/admin/inventory/sale/"


def test_each_state_finds_the_sales_that_the_list_shows_in_it(admin_client, shop):
    early, running, over = shop.create_sale(1, starts_in_s=600), *map(shop.create_sale, (1, 1))
    for sale in (early, running, over):
        shop.operate("POST", f"sales/{sale}/pause").raise_for_status()
    shop.operate("POST", f"sales/{over}/end").raise_for_status()
    entering, drawn, selling = raffle(shop, 1), raffle(shop, 1), shop.create_sale(1)
    draw(drawn)
    due = {"paused": {early, running}, "scheduled": {early}, "ended": {over}, "open": {selling}}
    for state, sales in (due | {"entering": {entering}, "drawn": {drawn}}).items():
        page = admin_client.get(SALES, {"state": state})
        assert {each.pk for each in page.context["cl"].result_list} == sales, state
    assert 'field-state">Taking entries' in admin_client.get(SALES).text


def test_the_orders_list_has_the_quantity_and_marks_a_partial_refund(admin_client, shop):
    order = ordered(shop, shop.create_sale(5, per_buyer_limit=3), "a", quantity=3)
    shop.pay(order)
    assert "Refunded in part" not in admin_client.get("/admin/orders/order/").text
    refund = {"amount": "1.00", "reason": "Late"}
    shop.operate("POST", f"orders/{order['id']}/refund", refund).raise_for_status()
    page = admin_client.get("/admin/orders/order/").text
    assert ("Paid · Refunded in part" in page, 'field-quantity">3<' in page) == (True, True)


def test_history_names_only_the_size_that_was_added(admin_client, shop):
    path = f"{SALES}{shop.create_sale({'EU-41': 1, 'EU-42': 1})}/"
    form = Page(admin_client.get(f"{path}change/")).fields
    admin_client.post(f"{path}change/", with_variants(form, "EU-43,Large,5,3"))
    lines = [each for each in Page(admin_client.get(f"{path}history/")).texts if "→" in each]
    assert lines == ["Variants: – → EU-43, Large", "Price: – → EU-43, 5.00"]


def test_drafts_are_deleted_together_after_a_question_and_nothing_else_is(admin_client, shop):
    *drafts, published = [shop.create_sale(1, draft=is_draft) for is_draft in (True, True, False)]
    action = {"action": "delete_selected", "_selected_action": [*drafts, published]}
    asked = admin_client.post(SALES, action)
    assert ("Are you sure" in asked.text, Sale.objects.count()) == (True, 3)
    admin_client.post(SALES, action | {"post": "yes"})
    assert [sale.pk for sale in Sale.objects.all()] == [published]


def test_the_preview_leads_back(admin_client, shop):
    path = f"{SALES}{shop.create_sale(1, draft=True)}/"
    assert f"{path}console/" in Page(admin_client.get(f"{path}preview/")).links


def lists_but_that_of_sales():
    from seckill.console import registry  # noqa: F401

    return [model._meta for model in admin.site._registry if model is not Sale]


@pytest.mark.parametrize("meta", lists_but_that_of_sales(), ids=str)
def test_whoever_may_view_one_list_meets_no_draft_and_no_closed_door(client, shop, meta):
    campaign = shop.create_campaign(None)
    draft = shop.create_sale(5, draft=True, title="Secret drop", campaign=campaign)
    shop.operate("POST", f"sales/{draft}/stock", {"delta": 1, "reason": "More"})
    shop.pay(ordered(shop, shop.create_sale(1, campaign=campaign), "a"))
    user = User.objects.create_user("viewer", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename=f"view_{meta.model_name}"))
    client.force_login(user)
    seen, paths = set(), ["/admin/"]
    while paths:
        seen.add(path := paths.pop())
        page = client.get(path, follow=True)
        assert page.status_code == 200, path
        if not page.streaming:
            assert "Secret drop" not in page.text, path
            links = {each.partition("?")[0] for each in Page(page).links}
            paths = list({*paths, *(each for each in links if each.startswith("/admin/"))} - seen)
