"""Every way to publish in the admin asks first if the sale's time has already come."""

import re

import pytest

from inventory.models import Goods, Sale
from seckill.operating.publishing import publishing_warning
from tests.console.browsing import Page, confirmed, with_variants
from tests.support import later, sale_row, slot

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"


def test_the_warning_names_what_would_happen(shop):
    def warning(**terms):
        return publishing_warning(sale_row(shop.create_sale(1, draft=True, **terms)))

    assert warning(starts_in_s=600) == ""
    assert "open at once" in warning()
    assert "nobody could buy" in warning(starts_in_s=-86400)
    assert "fixed at once" in warning(slots=[slot(-60, -30), slot(600, 900)])
    drawn = {"entry": "raffle", "draw_at": later(seconds=-30).isoformat()}
    assert "no entries" in warning(starts_in_s=-60, **drawn)


@pytest.mark.parametrize("way", ["console", "list", "form"])
def test_each_way_asks_and_a_yes_holds_only_for_what_was_asked(admin_client, shop, way):
    def request():
        change = f"{SALES}/{sale}/change/"
        return {
            "console": (f"{SALES}/{sale}/console/publish", {"nonce": "n"}),
            "list": (f"{SALES}/", {"action": "publish", "_selected_action": sale}),
            "form": (change, Page(admin_client.get(change)).fields | {"draft": []}),
        }[way]

    sale = shop.create_sale(1, draft=True, starts_in_s=-60)
    asked = admin_client.post(*request())
    assert ("open at once" in asked.text, sale_row(sale).draft) == (True, True)
    (yes,) = re.findall(r'name="confirm" value="(\w+)"', asked.text)
    shop.operate("PATCH", f"sales/{sale}", {"ends_at": later(seconds=-30).isoformat()})
    path, form = request()
    asked = admin_client.post(path, form | {"confirm": yes})
    assert ("nobody could buy" in asked.text, sale_row(sale).draft) == (True, True)
    confirmed(admin_client, *request())
    assert not sale_row(sale).draft


def test_a_new_sale_is_a_draft_and_asks_if_that_box_is_cleared(admin_client):
    form = Page(admin_client.get(f"{SALES}/add/")).fields
    assert form["draft"] == ["on"]
    form |= {"goods": Goods.objects.create(name="Tea").pk, "currency": "CNY", "draft": []}
    form |= {"starts_at_0": "2020-01-01", "ends_at_0": "2099-01-01"}
    form = with_variants(form | dict.fromkeys(("starts_at_1", "ends_at_1"), "8:00"), ",,5,9")
    asked = admin_client.post(f"{SALES}/add/", form)
    assert "Tea: Its start has passed" in asked.text
    admin_client.post(f"{SALES}/add/", Page(asked).fields)  # The box that says yes is not ticked.
    assert not Sale.objects.exists()
    admin_client.post(f"{SALES}/add/", form | {"starts_at_0": "2098-01-01"})
    assert not Sale.objects.get().draft
