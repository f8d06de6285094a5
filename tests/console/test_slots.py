"""Checks that slots are typed, shown, guarded and copied as a sale's other settings are."""

from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import Permission, User

from inventory.models import Goods, Sale
from inventory.slots import Slot
from tests.console.browsing import Page, slot_cells, with_variants
from tests.support import sale_row, slot

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"
MORNING = ("2090-11-11 10:00", "2090-11-11 11:00")


def at(hour):
    return datetime(2090, 11, 11, hour, tzinfo=UTC)


@pytest.fixture
def form(admin_client):
    typed = {"goods": Goods.objects.create(name="Tea").pk, "currency": "CNY"}
    return with_variants(Page(admin_client.get(f"{SALES}/add/")).fields | typed, ",,5,9")


def test_typed_slots_set_the_times_and_can_be_changed_and_removed(admin_client, form, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    form |= slot_cells(0, "2090年11月11日 晚上8点", "2090/11/11 9 pm") | slot_cells(1, "", "")
    admin_client.post(f"{SALES}/add/", form | slot_cells(2, *MORNING, " ４"))
    sale = Sale.objects.get()
    assert sale.slots == [Slot(at(2), at(3), 4), Slot(at(12), at(13))]
    assert (sale.starts_at, sale.ends_at, sale.draft) == (at(2), at(13), True)
    path = f"{SALES}/{sale.pk}/change/"
    shown = Page(admin_client.get(path)).fields
    admin_client.post(path, shown | {"slots-0-DELETE": "on"})
    assert sale_row(sale.pk).starts_at == at(12)
    morning, evening = (f"2090-11-11 {n}:00:00 – 2090-11-11 {n + 1}:00:00" for n in (10, 20))
    change = f"Slots: {morning} (4); {evening} → {evening}"
    assert change in Page(admin_client.get(f"{SALES}/{sale.pk}/history/")).texts
    assert change in Page(admin_client.post(path, shown | {"title": "Stale"})).texts
    admin_client.post(path, Page(admin_client.get(path)).fields | {"slots-0-DELETE": "on"})
    assert (sale_row(sale.pk).slots, sale_row(sale.pk).starts_at) == ([], at(12))


def test_a_faulty_slot_is_named_and_nothing_typed_is_lost(admin_client, form):
    early = {"starts_at_0": ["2090-11-11"], "starts_at_1": ["9:00"]}
    for typed, message in (
        ({}, "This field is required"),
        (slot_cells(0, *MORNING) | slot_cells(1, "2090-11-11", ""), "Slot 2: Its start and"),
        (slot_cells(0, "01/02/2090 10:00", MORNING[1]), "Slot 1: This may be"),
        (slot_cells(0, *MORNING, "-1"), "Slot 1: Ensure this value"),
        (slot_cells(0, *MORNING, "\0"), "Slot 1: Enter a whole number"),
        (slot_cells(0, *reversed(MORNING)), "must come after its start"),
        (slot_cells(0, *MORNING) | slot_cells(1, *MORNING), "overlap"),
        (slot_cells(0, *MORNING) | early, "The slots set this"),
    ):
        refused = admin_client.post(f"{SALES}/add/", form | typed)
        assert message in refused.text
        assert Page(refused).fields.items() >= typed.items()
    assert not Sale.objects.exists()


def test_a_later_slot_is_edited_while_one_runs_whose_times_are_shown_rounded(admin_client, shop):
    sale = shop.create_sale(5, slots=[slot(-60, 600), slot(900, 1200)])
    path, running = f"{SALES}/{sale}/change/", sale_row(sale).slots[0]
    form = Page(admin_client.get(path)).fields
    assert "has begun" in admin_client.post(path, form | {"slots-0-units": "1"}).text
    admin_client.post(path, form | slot_cells(1, *MORNING, "2"))
    assert sale_row(sale).slots == [running, Slot(at(10), at(11), 2)]


def test_a_copy_is_a_draft_whose_slots_have_moved(admin_client, shop):
    slots, campaign = [slot(60, 600, 2), slot(900, 1200)], shop.create_campaign(1)
    sale = sale_row(shop.create_sale(5, slots=slots, campaign=campaign))
    admin_client.post(f"{SALES}/{sale.pk}/console/copy")
    copy, day = Sale.objects.latest("pk"), timedelta(days=1)
    assert (copy.draft, copy.campaign_id) == (True, campaign)
    assert copy.slots == [Slot(s.starts_at + day, s.ends_at + day, s.units) for s in sale.slots]


def test_a_viewer_sees_the_slots_and_the_campaign(client, shop):
    slots = [{"starts_at": at(10).isoformat(), "ends_at": at(11).isoformat(), "units": 4}]
    campaign, _other = shop.create_campaign(1), shop.create_sale(1)
    sale = shop.create_sale(5, slots=slots, campaign=campaign, draft=True)
    viewer = User.objects.create_user("viewer", is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename="view_sale"))
    client.force_login(viewer)
    for view in ("change", "console"):
        page = Page(client.get(f"{SALES}/{sale}/{view}/"))
        assert "1 2090-11-11 10:00:00 2090-11-11 11:00:00 4" in " ".join(page.texts)
        assert "Double Eleven" in page.texts
        assert f"/admin/inventory/campaign/{campaign}/change/" not in page.links
    assert '"units": 4' in client.get(f"{SALES}/{sale}/preview/").text
    listed = client.get(f"{SALES}/?campaign={campaign}").context["cl"].result_list
    assert [each.pk for each in listed] == [sale]
    for query in ("campaign=x", "state=drown"):
        assert client.get(f"{SALES}/?{query}").status_code == 302
