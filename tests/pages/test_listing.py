"""Checks that the home page lists every published sale once, in the order that buyers need."""

import re

import pytest
from django.db import transaction

from inventory.models import Goods, Sale
from seckill.operating.revisions import save_revisions
from seckill.operating.validation import revised
from tests.support import later, slot

pytestmark = pytest.mark.usefixtures("stores")


def listed(shop, query=""):
    return [int(found) for found in re.findall(r'href="/sales/(\d+)/"', shop.get(f"/{query}").text)]


def test_open_sales_come_first_then_the_coming_ones_by_their_start(shop, monkeypatch):
    monkeypatch.setattr("seckill.operating.revisions.LOADED_AT_ONCE", 0)
    ended, under_way = shop.create_sale(1), shop.create_sale(1, starts_in_s=-3000)
    shop.operate("POST", f"sales/{ended}/end")
    shop.create_sale(1, draft=True)
    terms = {"goods": Goods.objects.get(), "price": 1, "currency": "CNY", "stock": 1}
    starts = [later(days=3 - day) for day in range(3)]
    coming = [
        revised(None, terms | {"starts_at": start, "ends_at": later(days=9)})
        for start in starts
        for _ in range(40)
    ]
    with transaction.atomic():
        save_revisions(coming)
    by_start = sorted(coming, key=lambda revision: revision.sale.starts_at)
    pages = [listed(shop, f"?page={number}") for number in (1, 2, 3)]
    assert [sale for page in pages for sale in page] == [
        under_way,
        *(revision.sale.pk for revision in by_start),
        ended,
    ]
    assert shop.get("/").text.count("<time") == 3
    assert (listed(shop, "?page=x"), listed(shop, "?page=" + "9" * 30)) == (pages[0], pages[2])


def test_each_sale_is_headed_by_the_time_that_matters_now(shop):
    ended = shop.create_sale(1)
    shop.operate("POST", f"sales/{ended}/end")
    between = shop.create_sale(1, slots=[slot(-9000, -8000), next_slot := slot(7200, 9000)])
    coming = shop.create_sale(1, starts_in_s=3600)
    running = shop.create_sale(1, slots=[slot(-9000, -8000), this_slot := slot(-60, 9000)])
    drawn = shop.create_sale(1, entry="raffle", starts_in_s=-600, draw_at=f"{later(hours=1)}")
    Sale.objects.filter(pk=drawn).update(draw_state="drawn")
    assert listed(shop) == [running, drawn, coming, between, ended]
    page = shop.get("/").text
    headings = re.findall(r'class="group">([\w ]+)\s*(?:<time [^>]*datetime="(.{16}))?', page)
    assert headings[0] == ("Started", this_slot["starts_at"][:16])
    assert headings[3:] == [("Coming soon", next_slot["starts_at"][:16]), ("Ended", "")]
    assert re.findall(r'data-state="\w+">([^<]+)', page)[:2] == ["On sale", "Draw over"]
