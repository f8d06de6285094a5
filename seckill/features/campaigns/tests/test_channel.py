"""Buyers see a campaign's slots and sales, and can be reminded of them."""

import gzip
import re
from datetime import timedelta

import msgspec
from dateutil.parser import isoparse
from django.db import transaction

from inventory.models import Campaign, Goods, Sale
from inventory.slots import Slot
from loadtests.shop import wait_for
from orders.reconciliation.sweep import archive_sales
from seckill.features.campaigns import public
from seckill.features.campaigns.programme import programme_of, shown_campaign
from seckill.operating.revisions import save_revisions
from seckill.operating.validation import revised
from tests.support import code, later, ordered, pass_time, sale_row, slot, sweep

HOUR = 3600


def shares(campaign, sale):
    slots = programme_of(Campaign.objects.get(pk=campaign))["slots"]
    found = (share for each in slots for share in each["sales"] if share["id"] == sale)
    return [(share["state"], share["remaining"], share["stock"]) for share in found]


def test_a_campaign_shows_its_published_sales_and_is_unknown_without_any(shop):
    campaign = shop.create_campaign(2)
    slots = [slot(-60, HOUR, 1), slot(2 * HOUR, 3 * HOUR)]
    draft = shop.create_sale(1, campaign=campaign, draft=True, title="Secret", slots=slots)
    for unknown in (campaign, campaign + 1, 10**30):
        assert code(shop.get(f"/api/v1/campaigns/{unknown}")) == "not_found"
        assert shop.get(f"/campaigns/{unknown}/").status_code == 404
    assert shop.get(f"/campaigns/{campaign}/{draft}-0.ics").status_code == 404
    assert "Double Eleven" not in shop.get("/").text

    first, second = (shop.create_sale(3, campaign=campaign, slots=slots) for _ in range(2))
    sizes = [{"sku": "S", "stock": 1}, {"sku": "L", "stock": 1, "price": "12"}]
    plain = shop.create_sale({}, variants=sizes, campaign=campaign, starts_in_s=HOUR)
    answer = shop.get(f"/api/v1/campaigns/{campaign}")
    shown = answer.json()
    assert (shown["name"], shown["per_buyer_limit"]) == ("Double Eleven", 2)
    in_slots = [[share["id"] for share in each["sales"]] for each in shown["slots"]]
    assert in_slots == [[first, second], [plain], [first, second]]
    assert isoparse(shown["slots"][1]["ends_at"]) == sale_row(plain).ends_at
    assert [sale.pop("prices_differ") for sale in shown["sales"]] == [False, False, True]
    assert all(sale.items() <= shop.sale(sale["id"]).items() for sale in shown["sales"])
    assert public.PublicCampaignSerializer().fields.keys() == shown.keys()
    assert public.CampaignSaleSerializer().fields.keys() == answer.json()["sales"][0].keys()
    for page in ("/", f"/sales/{first}/"):
        assert f'href="/campaigns/{campaign}/"' in shop.get(page).text


def test_each_slot_says_what_it_can_give(shop):
    campaign = shop.create_campaign(None)
    slots = [slot(2 * n * HOUR - 60, (2 * n + 1) * HOUR, u) for n, u in enumerate((2, 3, None))]
    sale = shop.create_sale(9, campaign=campaign, slots=slots)
    ordered(shop, sale, "a")
    assert shares(campaign, sale) == [("open", 1, 2), ("scheduled", 3, 3), ("scheduled", 4, 4)]
    pass_time(sale, 1.5 * HOUR)
    assert shares(campaign, sale) == [("ended", 0, 2), ("scheduled", 4, 4), ("scheduled", 4, 4)]
    wait_for(lambda: shop.sale(sale)["remaining"] == 4)
    pass_time(sale, HOUR)
    shop.operate("POST", f"sales/{sale}/pause")
    assert [state for state, *_ in shares(campaign, sale)] == ["ended", "paused", "scheduled"]
    shop.operate("POST", f"sales/{sale}/end")
    assert {share[:2] for share in shares(campaign, sale)} == {("ended", 0)}


def test_an_archived_sale_stays_in_its_campaign(shop):
    campaign = shop.create_campaign(None)
    sale = shop.create_sale(1, campaign=campaign)
    shop.operate("POST", f"sales/{sale}/end")
    wait_for(
        lambda: sweep(days=1) or archive_sales(now=later(days=99)) or sale_row(sale).archived_at
    )
    assert shares(campaign, sale) == [("ended", 0, 1)]
    assert "/campaigns/" not in shop.get("/").text


def test_200_sales_in_nine_slots_take_two_queries_and_a_crowd_takes_none(
    shop, monkeypatch, django_assert_num_queries
):
    monkeypatch.setattr("seckill.operating.revisions.LOADED_AT_ONCE", 0)
    campaign, start = Campaign.objects.get(pk=shop.create_campaign(1)), later(days=1)
    hours = [start + timedelta(hours=n) for n in range(10)]
    terms = {"goods": Goods.objects.create(name="Kettle"), "campaign": campaign, "currency": "CNY"}
    terms |= {"stock": 50, "slots": [Slot(hours[n], hours[n + 1], 5) for n in range(9)]}
    with transaction.atomic():
        save_revisions([revised(None, terms | {"price": 1 + n}) for n in range(200)])
    with django_assert_num_queries(2):
        programme = programme_of(shown_campaign(campaign.pk))
    assert [len(each["sales"]) for each in programme["slots"]] == [200] * 9
    assert len(gzip.compress(msgspec.json.encode(programme))) < 10_000

    monkeypatch.setattr("seckill.features.campaigns.routes.LIST_LASTS_S", HOUR)
    monkeypatch.setattr("seckill.features.campaigns.routes.PAGE_LASTS_S", HOUR)
    monkeypatch.setattr("seckill.http.shared.CROWD_PER_S", 0)
    paths = (f"/api/v1/campaigns/{campaign.pk}", f"/campaigns/{campaign.pk}/")
    etags = [shop.get(path).raise_for_status().headers["etag"] for path in paths]
    Sale.objects.update(draft=True)
    for path, etag in zip(paths, etags, strict=True):
        assert shop.get(f"{path}?from=ad", headers={"If-None-Match": etag}).status_code == 304


def test_a_reminder_keeps_a_name_as_text_and_follows_a_postponement(shop):
    campaign, title = shop.create_campaign(None), "壶" * 40 + "; a,b\\n\r\nEND:VEVENT\x07"
    slots = [slot(-60, HOUR), slot(2 * HOUR, 3 * HOUR)]
    sale = shop.create_sale(1, campaign=campaign, slots=slots)
    Sale.objects.update(title=title)
    start = sale_row(sale).slots[1].starts_at
    path = f"/campaigns/{campaign}/{sale}-{int(start.timestamp())}.ics"

    def read():
        answer = shop.get(path)
        assert answer.headers["content-type"] == "text/calendar; charset=utf-8"
        assert all(len(line.decode().encode()) <= 75 for line in answer.content.split(b"\r\n"))
        return answer.text.replace("\r\n ", "").split("\r\n")

    lines = read()
    assert "SUMMARY:" + "壶" * 40 + r"\; a\,b\\n\nEND:VEVENT  · Double Eleven" in lines
    assert {f"DTSTART:{start:%Y%m%dT%H%M%SZ}", "BEGIN:VALARM", "TRIGGER:-PT5M"} <= set(lines)
    assert any(re.fullmatch(rf"URL:http://.+/sales/{sale}/", line) for line in lines)
    assert lines.count("END:VEVENT") == 1
    shop.operate("POST", f"campaigns/{campaign}/postpone", {"seconds": 600}).raise_for_status()
    changed = lambda: {line.split(":")[0] for line in set(read()) - set(lines)} - {"DTSTAMP"}  # noqa: E731
    assert wait_for(changed) == {"DTSTART", "DTEND", "SEQUENCE"}
    assert shop.get(f"/campaigns/{campaign + 1}/{sale}-0.ics").status_code == 404
    shop.operate("POST", f"sales/{sale}/end")
    wait_for(lambda: shop.get(path).status_code == 404)
