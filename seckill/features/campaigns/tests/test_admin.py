"""Checks a campaign's forms, its console and its report."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inventory.locks import bounded_transaction
from inventory.models import Campaign, Head, Sale
from loadtests.shop import wait_for
from seckill.operating.revisions import save_revisions
from seckill.operating.validation import revised, settings_of
from tests.console.browsing import Page
from tests.entries import enter, raffle
from tests.support import code, ordered, redis_down, sale_row, win

pytestmark = pytest.mark.usefixtures("stores")
CAMPAIGNS = "/admin/inventory/campaign"


@pytest.fixture
def evening(shop):
    """Makes a campaign with orders in two currencies, a raffle and a draft."""
    campaign = shop.create_campaign(None)
    tea, cup = (shop.create_sale(10, campaign=campaign, price=price) for price in ("9.90", "5"))
    yen = shop.create_sale(3, campaign=campaign, price="700", currency="JPY")
    shop.create_sale(99, campaign=campaign, draft=True, currency="EUR")
    enter(shop, raffle(shop, 1, campaign=campaign), "ann")
    for sale in (tea, cup, yen, shop.create_sale(1)):
        shop.pay(ordered(shop, sale, "ann"))
    for sale in (tea, cup):
        shop.pay(refunded := ordered(shop, sale, "bob"))
        refund = {"reason": "r", "restock": True}
        shop.operate("POST", f"orders/{refunded['id']}/refund", refund).raise_for_status()
    ordered(shop, cup, "unpaid")
    win(shop, tea, "queued")
    return campaign, tea


def test_a_campaign_is_added_changed_and_deleted_by_its_rules(admin_client, shop):
    admin_client.post(f"{CAMPAIGNS}/add/", {"name": "11.11", "per_buyer_limit": "２"})
    campaign = Campaign.objects.get()
    path = f"{CAMPAIGNS}/{campaign.pk}"
    sales = [shop.create_sale(5, campaign=campaign.pk) for _ in range(3)]
    win(shop, sales[0], "a"), win(shop, sales[1], "a")
    assert code(shop.buy(sales[2], "a", "k")) == "limit_reached"
    form = Page(admin_client.get(f"{path}/change/")).fields
    lowered = admin_client.post(f"{path}/change/", form | {"per_buyer_limit": 1})
    assert "can only rise" in lowered.text
    admin_client.post(f"{path}/change/", form | {"per_buyer_limit": 3})
    win(shop, sales[2], "a")
    assert "Limit per buyer: 2 → 3" in Page(admin_client.get(f"{path}/history/")).texts
    empty = shop.create_campaign(1)
    for pk in (campaign.pk, empty):
        admin_client.post(f"{CAMPAIGNS}/{pk}/delete/", {"post": "yes"})
    assert (Campaign.objects.get(), Head.objects.filter(chain=-empty).exists()) == (campaign, False)


def test_the_console_adds_up_and_goes_on_while_redis_is_down(admin_client, evening, settings):
    campaign, tea = evening
    console = f"{CAMPAIGNS}/{campaign}/console/"
    expected = {"stock": 24, "left": 19, "queued": 1, "awaiting": 1, "paid": 3, "returned": 2}
    expected |= {"worth-CNY": "19.90", "worth-JPY": "700", f"left-{tea}": 8}
    live = admin_client.get(f"{console}live").json()
    assert (live["figures"].items() >= expected.items(), live["holds"]) == (True, True)
    assert live["state"] == "On sale 3 / Draft 1 / Taking entries 1"
    with redis_down(settings):
        live = admin_client.get(f"{console}live").json()
        assert (live["figures"].items() >= expected.items(), live["holds"]) == (True, False)
        page = Page(admin_client.post(f"{console}pause", follow=True))
    assert {"Paused: 5", "14.90", "700", "Resume all"} <= set(page.texts)
    assert f"/campaigns/{campaign}/" in page.links
    assert list(Sale.objects.filter(paused=False).values_list("campaign", flat=True)) == [None]


def test_the_report_adds_up_its_sales_by_currency(admin_client, shop, evening):
    campaign, tea = evening

    def read():
        return shop.operate("GET", f"campaigns/{campaign}/report").json()

    wait_for(lambda: read()["requests"].get("accepted") == 7, every=0.2)
    report = read()
    assert [list(each.values()) for each in report["currencies"]] == [
        ["CNY", "14.90", "14.90", "14.90", "0.00"],
        ["JPY", "700", "700", "0", "0"],
    ]
    assert (report["stock"], report["sold"], report["conversion"]) == (24, 4, 0.8333)
    assert (report["orders"]["refunded"], report["entries"]["entered"]) == (2, 1)
    assert report["sales"][0] == shop.operate("GET", f"sales/{tea}/report").json()
    assert [each["refunds"] for each in report["sales"]] == ["9.90", "5.00", "0", "0.00"]
    shown = Page(admin_client.get(f"{CAMPAIGNS}/{campaign}/report/")).texts
    assert {"4 / 24", "83%", "14.90", "700 JPY"} <= set(shown)


def test_two_hundred_sales_take_no_more_queries_than_one(admin_client, shop):
    def count_queries(view):
        with CaptureQueriesContext(connection) as queries:
            assert admin_client.get(f"{CAMPAIGNS}/{campaign}/{view}").status_code == 200
        return len(queries)

    campaign, views = shop.create_campaign(1), ("console/", "console/live", "report/")
    values = settings_of(sale_row(shop.create_sale(5, campaign=campaign)))
    for_one = list(map(count_queries, views))
    with bounded_transaction():
        save_revisions([revised(None, values) for _ in range(199)])
    assert list(map(count_queries, views)) == for_one


def test_a_campaign_is_postponed_once_and_its_history_says_so(admin_client, shop):
    campaign = shop.create_campaign(1)
    sale = sale_row(shop.create_sale(1, campaign=campaign))
    ended = shop.create_sale(1, campaign=campaign, starts_in_s=-86400)
    path = f"{CAMPAIGNS}/{campaign}/console/postpone"
    form = Page(admin_client.post(path)).fields | {"by": "半小时"}
    assert f"have ended: 1 (#{ended} " in admin_client.post(path, form, follow=True).text
    assert "already been done" in admin_client.post(path, form, follow=True).text
    assert sale_row(sale.pk).starts_at == sale.starts_at + timedelta(minutes=30)
    history = Page(admin_client.get(f"{CAMPAIGNS}/{campaign}/history/")).texts
    assert history.count("Postponed by 1800 seconds.") == 1


def test_watching_and_acting_need_the_permissions_of_sales(client, shop):
    def allow(*codenames):
        clerk.user_permissions.set(Permission.objects.filter(codename__in=codenames))

    campaign, clerk = shop.create_campaign(1), User.objects.create_user("clerk", is_staff=True)
    sale, path = shop.create_sale(1, campaign=campaign, draft=True), f"{CAMPAIGNS}/{campaign}"
    client.force_login(clerk)
    allow("view_campaign", "change_campaign")
    assert "Watch live" not in client.get(f"{CAMPAIGNS}/").text + client.get(f"{path}/change/").text
    for view in ("console/", "console/live", "report/"):
        assert client.get(f"{path}/{view}").status_code == 403
    allow("view_sale")
    assert "Pause all" not in client.get(f"{path}/console/").text
    for view in ("console/pause", "console/resume", "console/postpone", "preflight/"):
        assert client.post(f"{path}/{view}").status_code == 403
    client.post("/admin/inventory/sale/", {"action": "pause", "_selected_action": sale})
    allow("view_sale", "change_sale")
    assert "nothing was done" in client.get(f"{path}/console/pause", follow=True).text
    assert not sale_row(sale).paused
    assert f"{path}/preflight/" in Page(client.get(f"{path}/console/")).links
    findings = Page(client.get(f"{path}/preflight/")).texts
    assert {"Not ready.", "Buyers cannot see a draft.", f"#{sale}"} <= set(findings)
