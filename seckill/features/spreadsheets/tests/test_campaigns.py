"""Checks that a campaign's programme is one file, and that the import warns of oversights."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.contrib.auth.models import Permission, User
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.utils import timezone

from inventory.models import Campaign, Sale
from inventory.slots import Slot
from seckill.features.spreadsheets.cells import read_cell
from seckill.features.spreadsheets.export import sales_csv
from seckill.features.spreadsheets.slots import write_slots
from seckill.features.spreadsheets.tests.samples import OPTIONS
from seckill.operating.campaigns import create_campaign
from seckill.operating.validation import settings_of
from tests.support import assert_sound, code, ordered, pass_time

pytestmark = pytest.mark.usefixtures("stores")

PROGRAMME = (Path(__file__).parents[4] / "examples/double11.csv").read_text()
TWO = "name,price,stock,campaign,campaign_limit\nTea,5,7,Double 11,2\nMug,9,3,Double 11,\n"


def warnings(said):
    return "\n".join(line for line in said.splitlines() if line.startswith("Warning"))


def test_the_programme_is_one_file_that_is_imported_once_and_sells_by_its_rules(run, shop):
    programme = PROGRAMME.replace("2027", "2099")
    assert "Campaign 'Double 11' (limit 2): New" in run(programme, "--dry-run", "--publish")
    assert not Campaign.objects.exists()
    said = run(programme)
    assert "20 sales, 20 variants, 1000 units: 20 new" in said
    assert not warnings(said)
    sales = list(Campaign.objects.get().sales.order_by("pk"))
    assert [[slot.units for slot in sale.slots] for sale in sales] == [[5] * 8 + [None]] * 20
    assert sales[0].ends_at == datetime(2099, 11, 11, 14, 30, tzinfo=UTC)
    before = list(Sale.objects.values()), list(Campaign.objects.values())
    for content in (programme, "".join(sales_csv(Sale.objects.all()))):
        assert "20 unchanged" in run(content)
    assert (list(Sale.objects.values()), list(Campaign.objects.values())) == before
    run(programme, "--publish")
    assert run("".join(sales_csv(Sale.objects.all()))).count("Published, and the same") == 20
    for sale in sales[:3]:
        pass_time(sale.pk, (sale.starts_at - timezone.now()).total_seconds() + 1)
    ordered(shop, sales[0].pk, "a"), ordered(shop, sales[1].pk, "a")
    assert code(shop.buy(sales[2].pk, "a", "third")) == "limit_reached"
    assert_sound(sales[0].pk)


def test_an_export_fits_an_installation_in_another_zone(run, settings):
    run("名称,价格,库存,场次,专场,专场限购\n茶,5,7,2099年11月11日 10点-11点,双11,3", *OPTIONS)
    exported, before = "".join(sales_csv(Sale.objects.all())), settings_of(Sale.objects.get())
    Sale.objects.all().delete()
    settings.TIME_ZONE = "America/New_York"
    run(exported)
    assert settings_of(Sale.objects.get()) == before
    assert before["campaign"].per_buyer_limit == 3


@pytest.mark.parametrize(
    "text",
    [
        "2099-11-11 10:00-10:30 x5; 14:00-14:30 x1000; 23:00-01:00",
        "2099/11/11 10:00 – 10:30 ×5, 14:00~14:30 *1,000,23:00 to 1:00;",
        "2099-11-11 10:00-10:30 (5 units)\n14:00-14:30 1000 pcs\n23:00-2099-11-12 01:00",
        "2099年11月11日 10点到10点半 5件；下午2点至2点30分（限量1000件）、晚上11点-次日凌晨1点",
        "2099年11月11日10：00—10：30，5件，14点-14点30 ｘ１０００ 晚上11点-1点",
        "11.11.2099 10 am-10:30 AM x5; 2 PM-2:30 PM x1000; 11 PM-1 AM",
        "2099-11-11 02:00-02:30 UTC x5; 15:00-15:30 +09:00 x1000; 10:00-12:00 UTC-5",
        "2099-11-11 23:00-01:00; 2099-11-11 10:00-10:30 x5; 14:00-14:30 x1000",
    ],
    ids=range(8),
)
def test_slots_as_people_type_them(settings, text):
    settings.TIME_ZONE = "Asia/Shanghai"
    expected = "2099-11-11 10:00-10:30 UTC+08:00 x5; 14:00-14:30 x1000; 23:00-2099-11-12 01:00"
    assert write_slots(read_cell("slots", text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10:00-10:30", "the date first"),
        ("2099-11-11 10:00", "Slot 1.*Write slots like"),
        ("2099-11-11 10:00-10:30 5", "Slot 2.*Write slots like"),
        ("2099-11-11 10:00-10:30 x1.5", "Write slots like"),
        ("2099-11-11 10:00-10:30; 11月12日 10:00-10:30", "Slot 2"),
        ("01/02/2099 10:00-10:30", "may be 2099-01-02"),
        ("2099-11-11 11:00-1:00", "end must come after"),
        ("2099-11-11 2:00-3:00 PM", "24-hour clock"),
        ("2099-11-11 下午2点-3点; 4点-5点", "Slot 2.*starts before"),
        ("2099-11-11 23:00-23:30; 00:00-00:30", "Slot 2.*Write its date"),
        ("2099-11-11 10:00-10:30; 20:00-20:30 UTC+8", "first slot too"),
        ("2099-11-11 " + "10:00-10:30;" * 101, "at most 100"),
    ],
    ids=range(12),
)
def test_slots_in_doubt_are_refused(text, message):
    with pytest.raises(ValidationError, match=message):
        read_cell("slots", text)


def test_slots_are_written_exactly_while_the_clocks_change(settings):
    settings.TIME_ZONE = "America/New_York"
    first = datetime(2027, 11, 7, 4, 30, 1, 500, tzinfo=UTC)
    times = [first + timedelta(minutes=40 * number) for number in range(6)]
    slots = [Slot(start, end, 0) for start, end in zip(times[::2], times[1::2], strict=True)]
    assert read_cell("slots", write_slots(slots)) == slots


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TWO.replace("11,\n", "11,3\n"), 'Row 3, column "campaign_limit": Row 2 of the same camp'),
        (TWO.replace("Double 11,2", ",2"), 'Row 2, column "campaign_limit": Name the campaign'),
        (TWO.replace("11,2", "11,0"), 'Row 2, column "campaign_limit"'),
        (TWO.replace("Double", "x" * 200), 'Row 2, column "campaign"'),
        (
            "name,price,stock,ends_at,slots\nTea,5,7,2099-11-12,2099-11-11 10:00-11:00",
            'Row 2, column "ends_at": This follows from the slots',
        ),
        (
            "name,price,stock,slots\nTea,5,7,2099-11-11 10:00-11:00; 10:30-12:00",
            'Row 2, column "slots": Two of the slots overlap',
        ),
        (
            "external_id,name,price,stock,starts_at\nt,Tea,5,7,2098-11-11\nt,Tea,5,7,2098-11-12",
            "Row 3.*write one row with all of its slots",
        ),
    ],
    ids=range(7),
)
def test_a_fault_makes_no_campaign(run, content, message):
    with pytest.raises(CommandError, match=message):
        run(content, *OPTIONS)
    assert not Campaign.objects.exists()


def test_a_campaign_is_found_by_its_name_unless_that_is_ambiguous(run):
    run(TWO.replace("3,Double 11", "3,double１１"), *OPTIONS)
    first = Campaign.objects.get()
    second = create_campaign(values={"name": "Double 11"})
    assert "2 unchanged" in run(TWO, *OPTIONS)
    with pytest.raises(CommandError, match=f"Row 4.*any of the campaigns {first.pk}, {second.pk}"):
        run(TWO + "Pot,1,1,Double 11,", *OPTIONS)
    first.sales.update(draft=False, archived_at=timezone.now())
    run(TWO + "Pot,1,1,Double 11,", *OPTIONS)
    assert second.sales.get().name == "Pot"


def test_a_limit_changes_only_while_all_of_the_campaign_is_a_draft(run):
    run(TWO, *OPTIONS)
    assert "(limit 2): Unchanged" in run(TWO.replace(",2", ","), *OPTIONS)
    assert "2 unchanged" in run("name,price,stock\nTea,5,7\nMug,9,3", *OPTIONS)
    assert "(limit 1): Changed" in run(TWO.replace(",2", ",1"), *OPTIONS, "--publish")
    with pytest.raises(CommandError, match="another limit, and published sales"):
        run(TWO, *OPTIONS)
    assert "differs in: Campaign" in run(TWO.replace("Double", "Other"), *OPTIONS)
    assert Campaign.objects.get().per_buyer_limit == 1


def test_the_page_makes_a_campaign_only_for_one_who_may(client):
    def post(**more):
        form = {"currency": "CNY", "starts_at": "2098-1-1", "ends_at": "2099-1-2", **more}
        file = SimpleUploadedFile("a.csv", TWO.encode())
        return client.post("/admin/inventory/sale/import/", form | {"file": file})

    user = User.objects.create_user("clerk", is_staff=True)
    names = ["add_sale", "change_sale", "add_goods"]
    user.user_permissions.set(Permission.objects.filter(codename__in=names))
    client.force_login(user)
    assert "takes the permission add_campaign" in post().text
    user.user_permissions.add(Permission.objects.get(codename="add_campaign"))
    shown = post()
    assert "New campaign" in shown.text
    post(confirm=shown.context["shown"])
    assert Campaign.objects.get().sales.count() == 2


@pytest.mark.parametrize("sku", ["P-{}", ""])
@pytest.mark.parametrize(
    ("columns", "times"),
    [("starts_at,ends_at", "{0} {1}:00,{0} {1}:30"), ("slots", "{0} {1}:00-{1}:30")],
)
def test_a_row_for_each_slot_is_warned_of_once_with_the_cure(run, sku, columns, times):
    rows = [
        f"Product {number},{sku.format(number)},5,50,{times.format('2099-11-11', hour)}"
        for number in range(20)
        for hour in range(10, 19)
    ]
    said = run("\n".join([f"name,sku,price,stock,{columns}", *rows]), *OPTIONS, "--dry-run")
    assert re.fullmatch(
        r"Warning: Rows 2, .* and 160 more: On sale at several times.*\(450 units in 9 sales\)"
        r" and 15 more. That makes 9000 units in all.*give it slots.",
        warnings(said),
    )


def test_a_sku_is_compared_with_the_stored_sales_that_are_not_over(run, shop):
    running, over = shop.create_sale({"tea-1": 4}), shop.create_sale({"MUG": 4})
    shop.operate("POST", f"sales/{over}/end")
    said = warnings(run("name,sku,price,stock\nTea,TEA-1,5,7\nMug,MUG,9,3", *OPTIONS))
    assert re.fullmatch(
        rf"Warning: Row 2: .* same time.*TEA-1 \(11 units in 2 sales\)\..*: #{running}\..*", said
    )


def test_prices_currencies_and_slots_that_were_probably_not_meant(run):
    content = """name,price,list_price,stock,currency,slots
Sound,5,5,7,RMB,2099-11-11 10:00-11:00 x7
Free,0,,7,,
Swapped,9,5,7,,
Typo,5,,7,CYN,
Short,5,,7,,2099-11-11 10:00-11:00 x2; 12:00-13:00 x2
Over,5,,7,,2099-11-11 10:00-11:00 x7; 12:00-13:00 x7"""
    assert [line.split(".")[0] for line in warnings(run(content, *OPTIONS)).splitlines()] == [
        "Warning: Row 3: The price is 0, though others have a price: Free",
        "Warning: Row 4: The list price is below the price: Swapped",
        "Warning: Row 5: There is no such currency: CYN",
        "Warning: Row 6: The slots release less than the stock, so 3 units would never be sold",
        "Warning: Row 7: The slots release more than the stock, so the later ones may have nothing",
    ]
    assert not warnings(run("name,price,stock\nGift,0,1\nSample,0,1", *OPTIONS))


def test_a_preview_says_what_publishing_would_do_at_once(run):
    content = """name,price,stock,starts_at,ends_at,entry,draw_at
Later,1,1,2098-01-01,,,
Open,1,1,,,,
Over,1,1,,2020-02-01,,
Drawn,1,1,,,raffle,2020-02-01"""
    assert re.fullmatch(
        r"Warning: Row 3: .*open at once.\n.*Row 4: Its end has passed.*\n.*Row 5: .*no entries.",
        warnings(run(content, *OPTIONS, "--publish", "--dry-run")),
    )
    assert warnings(run(content, *OPTIONS)).count("Warning") == 1


def test_a_campaign_that_is_named_only_on_the_first_row_is_warned_of(run):
    said = run(TWO.replace("3,Double 11", "3,"), *OPTIONS)
    assert 'Row 3, column "campaign": This is blank' in warnings(said)
