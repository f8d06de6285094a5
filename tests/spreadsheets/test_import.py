import io
import re
import zipfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inventory.models import Goods, Sale, StockMovement, Variant
from inventory.validation import settings_of
from seckill.spreadsheets import sheet
from seckill.spreadsheets.export import sales_csv
from tests.support import assert_sound, code, keys_of, left_by_variant, ordered

pytestmark = pytest.mark.usefixtures("stores")

HEADER = "external_id,name,sku,variant,price,stock,currency,starts_at,ends_at,per_buyer_limit\n"
TIMES = "2020-11-21 20:00,2099-11-22 21:30"
CLEAN = f"""{HEADER}drop-1,跑鞋,0041,EU 41,1299.50,1200,CNY,{TIMES},2
drop-1,跑鞋,0042,EU 42,9.90,3,CNY,{TIMES},2
drop-2,Tea,,,5,7,CNY,{TIMES},
"""
START, END = datetime(2020, 11, 21, 12, tzinfo=UTC), datetime(2099, 11, 22, 13, 30, tzinfo=UTC)
STORED = [
    ("drop-1", "跑鞋", "0041", "EU 41", Decimal("1299.50"), 1200, "CNY", START, END, 2),
    ("drop-1", "跑鞋", "0042", "EU 42", Decimal("9.90"), 3, "CNY", START, END, 2),
    ("drop-2", "Tea", "", "", 5, 7, "CNY", START, END, 1),
]
OPTIONS = ["--currency", "usd", "--starts-at", "2020-01-01 10:00", "--ends-at", "2099-01-01"]


@pytest.fixture
def run(tmp_path, settings, capsys):
    settings.TIME_ZONE = "Asia/Shanghai"

    def run(content, *options, name="sales.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("import_sales", tmp_path / name, *options)
        return capsys.readouterr().out

    return run


def stored():
    columns = ["sale__external_id", "sale__goods__name", "sku", "name", "price", "stock"]
    columns += [f"sale__{name}" for name in ("currency", "starts_at", "ends_at", "per_buyer_limit")]
    return list(Variant.objects.order_by("sale", "position").values_list(*columns))


def workbook(*rows, formats=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sales = book.create_sheet()
    for row in rows:
        sales.append(row)
    for cell, number_format in formats:
        sales[cell].number_format = number_format
    book.save(content)
    return content.getvalue()


def test_a_file_makes_drafts_once_and_a_dry_run_makes_none(run):
    assert "2 sales, 3 variants, 1210 units: 2 new" in run(CLEAN, "--dry-run")
    assert not Goods.objects.exists()
    run(CLEAN)
    assert stored() == STORED
    before = list(Sale.objects.values()), StockMovement.objects.count(), Goods.objects.count()
    assert "0 new, 0 changed, 2 unchanged" in run(CLEAN)
    assert (
        list(Sale.objects.values()),
        StockMovement.objects.count(),
        Goods.objects.count(),
    ) == before
    assert [keys_of(sale.pk) for sale in Sale.objects.filter(draft=True)] == [[], []]


def test_an_edited_file_updates_drafts_and_never_a_published_sale(run, shop):
    run(CLEAN)
    shoes, tea = Sale.objects.order_by("pk").values_list("pk", flat=True)
    shop.operate("PATCH", f"sales/{tea}", {"draft": False})
    edited = CLEAN.replace(",1200,", ",5,").replace("0042", "0043").replace(",7,", ",70,")
    said = run(edited, "--publish")
    assert "Changed: draft, variants" in said
    assert "left alone. The file differs in: variants" in said
    assert ordered(shop, shoes, "a", sku="0043")["amount"] == "9.90"
    assert (left_by_variant(shoes), left_by_variant(tea)) == ([5, 2], [7])
    assert_sound(shoes)


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";")
    .replace("1299.50", "1.299,50")
    .replace("9.90", "9,90")
    .replace("2020-11-21", "21.11.2020"),
    "tabs": CLEAN.replace(",", "\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and blank rows": "Double 11,,\n\n" + CLEAN.replace("\n", "\n,,,,,,,,,\n"),
    "headers in any case": CLEAN.replace(HEADER, HEADER.replace("_", " ").title()),
    "Chinese": CLEAN.replace(
        HEADER, "活动编号,商品名称,货号,规格,秒杀价（元）,*库存(件),币种,开始时间,结束时间,限购\n"
    ).replace("2020-11-21 20:00", "2020年11月21日 晚上8点"),
    "merged cells": CLEAN.replace(
        f"drop-1,跑鞋,0042,EU 42,9.90,3,CNY,{TIMES},2", ",,0042,EU 42,9.90,3"
    ),
    "scientific": CLEAN.replace("1299.50,1200", "1.2995E+03,1.200E+03"),
    "formatted": CLEAN.replace("1299.50,1200", '"¥1,299.50","1,200"')
    .replace("CNY", " ｃｎｙ")
    .replace("0041", "'0041"),
    "American times": CLEAN.replace("2020-11-21 20:00", "11/21/2020 8:00 PM"),
    "offsets": CLEAN.replace("2020-11-21 20:00", "2020-11-21T12:00Z").replace(
        "21:30", "22:30 UTC+9"
    ),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_files_as_spreadsheets_save_them(run, how):
    run(SAVED_AS[how])
    assert stored() == STORED


def test_another_encoding_is_named_and_then_read(run):
    with pytest.raises(CommandError, match=r"Save it as CSV UTF-8 .* GBK"):
        run(CLEAN.encode("gbk"))
    run(CLEAN.encode("gbk"), "--encoding", "GBK")
    assert stored() == STORED


def test_a_workbook_with_date_cells_and_formatted_numbers(run):
    times = datetime.fromisoformat("2020-11-21 20:00"), datetime.fromisoformat("2099-11-22 21:30")
    rows = [
        ["drop-1", "跑鞋", 41, "EU 41", 1299.5, 1200, "CNY", *times, 2],
        [None, None, "0042", "EU 42", 3.3 * 3, 3.0],
        [],
        ["drop-2", "Tea", None, None, "5", 7, "CNY", *times],
    ]
    run(
        workbook(["Title"], HEADER.strip().split(","), *rows, formats=[("C3", "0000")]),
        name="a.XLSX",
    )
    assert stored() == STORED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("9.90", "abc", 'Row 3, column "price"'),
        ("9.90", "9.999", 'Row 3, column "price".*2 decimal places'),
        ("9.90", "9,90", "Row 3.*more cells than the header"),
        (",3,CNY", ",,CNY", 'Row 3, column "stock": This field is required'),
        (",3,CNY", ",2.5,CNY", 'Row 3, column "stock".*whole number'),
        (",3,CNY", ",3,USD", 'Row 3, column "currency": Row 2 of the same sale'),
        ("0042", "0041", 'Row 3, column "sku": Another variant'),
        ("0042", "6.90123E+12", 'Row 3, column "sku".*Format the column as text'),
        ("Tea", "", 'Row 4, column "name"'),
        ("Tea", "T\0", 'Row 4, column "name"'),
        ("7,CNY,2020-11-21", "7,CNY,01/02/2020", 'Row 4, column "starts_at".*year first'),
        ("7,CNY,2020-11-21", "7,CNY,11-21", 'Row 4, column "starts_at".*year first'),
        ("7,CNY,2020-11-21 20:00", "7,CNY,2020-11-21 20:00 CST", "several time zones"),
        ("7,CNY,2020", "7,CNY,2100", 'Row 4, column "ends_at": The end must'),
        ("7,CNY", "7,", 'Row 4, column "currency": This is missing'),
        ("per_buyer_limit", "per_buyer_limt", "Row 1.*Did you mean per_buyer_limit"),
        ("variant", "Price", 'Row 1, column "price": This repeats'),
        ("stock", "remark", "lacks these columns: stock"),
        (HEADER, "", "No header"),
        (CLEAN, HEADER, "no sales"),
        (CLEAN, CLEAN.replace(",", ";").replace("1200", "1.200"), "Row 2.*thousands or decimals"),
    ],
    ids=lambda text: ascii(text)[:20],
)
def test_a_fault_is_named_by_row_and_column_and_nothing_is_imported(run, old, new, message):
    with pytest.raises(CommandError, match=message):
        run(CLEAN.replace(old, new))
    assert not Goods.objects.exists()


def test_every_fault_is_named_at_once(run):
    with pytest.raises(CommandError, match=r"(?s)Row 2.*Row 3.*Row 4"):
        run(CLEAN.replace("1200", "x").replace("9.90", "y").replace("7,CNY,2020", "7,CNY,2100"))


def test_files_that_are_too_large_or_of_another_kind_are_refused(run, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 2)
    monkeypatch.setattr(sheet, "MAX_UNPACKED_BYTES", 1000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2000)
    for content, name, message in [
        (CLEAN, "a.csv", "more than 2 rows"),
        (b" " * (sheet.MAX_BYTES + 1), "a.csv", "larger than 10 MiB"),
        (packed.getvalue(), "a.xlsx", "too large"),
        (CLEAN, "a.xlsx", "no XLSX file"),
        (CLEAN, "a.xls", "Save it as XLSX or CSV"),
    ]:
        with pytest.raises(CommandError, match=message):
            run(content, name=name)


def test_a_file_without_ids_or_times_is_also_imported_once(run):
    content = "Title,Price,Qty,Shelf\nTea,5,7,A1\nCoffee,6,8,A2\n"
    assert "Ignored columns: 'Shelf'" in run(content, *OPTIONS)
    assert "2 unchanged" in run(content, *OPTIONS)
    assert set(Sale.objects.values_list("currency", "starts_at")) == {
        ("USD", datetime(2020, 1, 1, 2, tzinfo=UTC))
    }


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Vendor,Option1 Value,Variant SKU,"
        "Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src",
        "URL handle,Title,Description,Vendor,Option1 value,SKU,"
        "Inventory quantity,Price,Compare-at price,Product image URL",
    ],
)
def test_shopifys_export(run, header):
    rows = """
boot,Boot,<p>Warm &amp; dry.</p><p>Tall.</p>,Acme,8.5,,2,80,100,https://img.example/1.jpg
boot,,,,85,,3,90,120,https://img.example/2.jpg
boot,,,,,,,,,https://img.example/3.jpg
mug,Mug,,Acme,Default Title,'007,4,9.5,,
"""
    run(header + rows, *OPTIONS)
    assert [row[:6] for row in stored()] == [
        ("boot", "Boot", "boot-8-5", "8.5", 80, 2),
        ("boot", "Boot", "boot-85", "85", 90, 3),
        ("mug", "Mug", "007", "", Decimal("9.5"), 4),
    ]
    boot = Sale.objects.get(external_id="boot")
    assert (boot.list_price, boot.goods.description) == (100, "Warm & dry. Tall.")
    assert boot.goods.picture_url.endswith("1.jpg")


def test_exported_sales_come_back_the_same(run, shop):
    terms = {"title": "=1+1", "list_price": "20", "max_holds_per_buyer": 3, "entry": "queue"}
    claim = {"name": "https://a.example/vip", "value": "true"}
    shop.create_sale(
        {"007": 1, "-x": 2, "1E+5": 3}, external_id="12", required_claim=claim, **terms
    )
    shop.create_sale(5, draft=True, required_claim=claim | {"value": True})
    exported = "".join(sales_csv(Sale.objects.all()))
    assert run(exported).count("Published, and the same") == run(exported).count("Unchanged") == 1
    before = settings_of(Sale.objects.get(draft=False))
    shop.operate("DELETE", f"sales/{Sale.objects.get(draft=False).pk}")
    run(exported, "--publish")
    assert settings_of(Sale.objects.get(external_id="12")) == before


def test_a_long_file_takes_a_few_statements_for_all_but_its_ids(run):
    rows = (f"d{n // 4},Item {n // 4},s{n},,1,1,CNY,{TIMES},\n" for n in range(400))
    with CaptureQueriesContext(connection) as queries:
        assert "100 sales, 400 variants" in run(HEADER + "".join(rows))
    assert len([query for query in queries if "nextval" not in query["sql"]]) < 20


def test_the_manuals_drop_prints_what_the_manual_says_and_sells_out(run, shop, settings):
    settings.TIME_ZONE, root = "UTC", Path(__file__).parents[2]
    drop, manual = ((root / name).read_text() for name in ("examples/drop.csv", "docs/drops.md"))
    times = ["--starts-at", "2027-11-11 20:00", "--ends-at", "2027-11-11 22:00"]
    assert all(re.sub(r"^Sale \d+", "", line) in manual for line in run(drop, *times).splitlines())
    run(drop, "--publish", *OPTIONS)
    presale = Sale.objects.get(external_id="trail-members").pk
    assert code(shop.buy(presale, "stranger", "k", sku="TRAIL-41")) == "not_eligible"
    for number, size in enumerate([41, 41, 42, 42, 42]):
        shop.claims[f"member-{number}"] = {"tier": "gold"}
        shop.pay(ordered(shop, presale, f"member-{number}", sku=f"TRAIL-{size}"))
    assert shop.sale(presale)["state"] == "sold_out"
    assert_sound(presale)
