"""Checks that a file is imported whole or not at all, however a spreadsheet has saved it."""

import io
import os
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inventory.models import Goods, Sale, StockMovement, Variant
from seckill.features.spreadsheets import files, sheet, workbook
from seckill.features.spreadsheets.export import sales_csv
from seckill.features.spreadsheets.tests.samples import (
    CLEAN,
    HEADER,
    OPTIONS,
    STORED,
    TIMES,
    stored,
)
from seckill.operating.validation import settings_of
from tests.support import assert_sound, code, keys_of, left_by_variant, ordered

pytestmark = pytest.mark.usefixtures("stores")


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
    assert "Changed: Draft, Variants" in said
    assert "left alone. The file differs in: Variants" in said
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


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("9.90", "abc", 'Row 3, column "price"'),
        ("9.90", "9.9999", 'Row 3, column "price".*2 decimal places'),
        ("9.90", "9.999", 'Row 3, column "price".*may be 9999 or 9.9990'),
        ("Tea", "#N/A", 'Row 4, column "name".*shows an error'),
        ("Tea", '"Tea', "Row 4: A quote is not closed"),
        (f"7,CNY,{TIMES},", f"7,CNY,{TIMES},{',' * 300}x", "Row 4.*more cells than the header"),
        ("per_buyer_limit", f"{',' * 1000}per_buyer_limit", "more than 1000 columns"),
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
        (CLEAN, CLEAN.replace(",", ";").replace("1200", "1.200"), "Row 2.*may be 1200 or 1.2"),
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
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2000)
    for content, name, message in [
        (CLEAN, "a.csv", "more than 2 rows"),
        (b" " * (files.MAX_BYTES + 1), "a.csv", "larger than 10 MiB"),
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


def test_exported_sales_come_back_the_same(run, shop):
    terms = {"title": "=1+1", "list_price": "20", "max_holds_per_buyer": 3, "entry": "queue"}
    requirement = {"name": "https://a.example/vip", "value": "true"}
    stock = {"007": 1, "-x": 2, "1E+5": 3}
    shop.create_sale(stock, external_id="12", required_claim=requirement, **terms)
    shop.create_sale(5, draft=True, required_claim=requirement | {"value": True})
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
    settings.TIME_ZONE, root = "UTC", Path(__file__).parents[4]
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


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("price", "stock", "readings"),
    [
        ("1.200", "5", "1200 or 1.2"),
        ("1,200", "5", "1200 or 1.2"),
        ("5", "1.000", "1000 or 1"),
        ("9.90", "1.000", "1000 or 1"),
        ("9,90", "1,000", "1000 or 1"),
    ],
)
def test_a_number_with_two_readings_is_refused_with_both(run, separator, price, stock, readings):
    rows = [["name", "price", "stock"], ["Tea", f'"{price}"', f'"{stock}"']]
    with pytest.raises(CommandError, match=f"Row 2.*may be {readings}\\."):
        run("\n".join(map(separator.join, rows)), *OPTIONS)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("price", "stock", "currency", "read"),
    [
        ("12.345", "5", "JOD", ("12.345", 5)),
        ("9.90", "1,000", "USD", ("9.90", 1000)),
        ("¥1,000", "1,000", "CNY", ("1000", 1000)),
        ("1,299", "1,200", "JPY", ("1299", 1200)),
    ],
)
def test_a_number_with_one_reading_is_read(run, separator, price, stock, currency, read):
    rows = [["name", "price", "stock", "currency"], ["Tea", f'"{price}"', f'"{stock}"', currency]]
    run("\n".join(map(separator.join, rows)), *OPTIONS)
    assert Variant.objects.values_list("price", "stock").get() == (Decimal(read[0]), read[1])


def test_a_prices_currency_may_be_on_a_later_row_or_in_the_stored_draft(run):
    run("name,sku,price,stock,currency\nTea,S,1.250,1,\n,L,2.500,1,JOD", *OPTIONS)
    run("name,sku,price,stock\nTea,S,1.250,1\n,L,2.750,1", *OPTIONS[2:])
    assert [row[4] for row in stored()] == [Decimal("1.25"), Decimal("2.75")]


@pytest.mark.parametrize(
    "spelling",
    ["Trail\xa0shoe", "Trail\u3000shoe", "Trail  shoe", "Trail\u200b shoe", "\u200eTrail shoe"],
)
@pytest.mark.parametrize("column", ["name", "external_id"])
def test_a_name_with_an_odd_space_is_the_same_sale(run, column, spelling):
    header = "name,title" if column == "name" else "external_id,name"
    content = f"{header},sku,price,stock\nTrail shoe,T,S,5,1\nTea,T,S,5,1\n{spelling},T,L,5,1"
    said = run(content, *OPTIONS)
    assert "2 sales, 3 variants" in said
    assert f'Warning: Row 4, column "{column}"' in said
    assert "0 new" in run(content.replace("Trail shoe,T,S", f"{spelling},T,S"), *OPTIONS)


def test_invisible_characters_do_not_reach_skus_or_requirements(run):
    content = "name,sku,price,stock,required_claim\nTea,\u200bS\xa01,5\u200e,1,tier = gold\u2060\n"
    said = run(content + "\u200b,,,,\n", *OPTIONS)
    assert said.count("An invisible character is removed") == 2
    assert Variant.objects.get().sku == "S 1"
    assert Sale.objects.get().required_claim["value"] == "gold"


def test_whatever_is_skipped_is_reported(run):
    content = "Autumn\nname,price,,stock,Shelf\nTea,5,x,7,A1\n,,,,A2\nMug,9,,1,,\n"
    assert [line for line in run(content, *OPTIONS).splitlines() if "Warning" in line] == [
        "Warning: Ignored columns: 'Shelf'",
        "Warning: Row 1: This is above the header, so it is skipped.",
        "Warning: Row 3: A cell has no header above it, so it is ignored.",
        "Warning: Row 4: Only ignored columns are filled in, so this is skipped.",
        "Warning: Row 5: The row has more cells than the header. Quote any cell that has a comma.",
    ]


def test_a_column_far_to_the_right_is_read(run):
    run(f"name,price,stock{',' * 300}per_buyer_limit\nTea,5,7{',' * 300}3", *OPTIONS)
    assert Sale.objects.get().per_buyer_limit == 3


def test_sales_whose_end_has_passed_share_one_warning(run):
    rows = "".join(f"Tea {number},5,7,2020-02-02\n" for number in range(25))
    said = run(f"name,price,stock,ends_at\nMug,5,7,\n{rows}", *OPTIONS)
    assert re.search(r"Warning: Rows 3, 4, .* 22 and 5 more: The end of this sale has passed", said)


def test_the_page_shows_warnings_before_and_after_the_import(admin_client):
    file = SimpleUploadedFile("a.csv", b"name,price,stock,<b>Shelf\nTea,5,7,A1")
    form = {"currency": "CNY", "starts_at": "2020-1-1", "ends_at": "2020-1-2"}
    before = admin_client.post("/admin/inventory/sale/import/", form | {"file": file})
    form |= {name: before.context[name] for name in ("name", "content")}
    form["confirm"] = before.context["shown"]
    after = admin_client.post("/admin/inventory/sale/import/", form, follow=True)
    assert Sale.objects.count() == 1
    for page in (before, after):
        assert "Row 2: The end of this sale has passed" in page.text
        assert "&lt;b&gt;Shelf" in page.text


def test_a_terminal_that_takes_only_ascii_gets_the_report(tmp_path):
    (tmp_path / "a.csv").write_text("name,price,stock,Étage\nCafé,5,7,1", encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "seckill.management.cli",
        "import_sales",
        tmp_path / "a.csv",
        *OPTIONS,
    ]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    said = subprocess.check_output(command, env=environment, text=True)
    assert r"'Caf\xe9'" in said
    assert "1 new" in said


def test_a_row_of_totals_does_not_become_a_sale(run):
    with pytest.raises(CommandError, match="Row 4: This may be a sale, or the total"):
        run("name,price,stock\nTea,5,7\nMug,9,3\nTotal:,14,10", *OPTIONS)
    assert "2 new" in run("name,price,stock\nTea,5,7\nTotal,9,3", *OPTIONS)


def test_raffles_and_waiting_lists_are_imported_and_exported(run):
    text = (
        "name,price,stock,entry,开奖时间,Waiting list,offer_window_seconds\n"
        "A,1,1,抽签,2090-01-02 20:00,,600\nB,1,1,,,是,\n"
    )
    times = ("--currency=CNY", "--starts-at=2090-01-01", "--ends-at=2090-02-01")
    run(text, *times)
    found = Sale.objects.order_by("pk").values_list(
        "draw_at", "waiting_list", "offer_window_seconds"
    )
    assert list(found) == [(datetime(2090, 1, 2, 12, tzinfo=UTC), False, 600), (None, True, 3600)]
    assert "2 unchanged" in run("".join(sales_csv(Sale.objects.all())))
    with pytest.raises(CommandError, match="yes or no"):
        run(text.replace("是", "perhaps"), *times)


def test_the_need_for_an_address_is_imported_and_exported(run):
    run("name,price,stock,需要收货地址\nA,1,1,是\nB,1,1,\n", *OPTIONS)
    assert list(Sale.objects.order_by("pk").values_list("needs_address", flat=True)) == [
        True,
        False,
    ]
    assert "2 unchanged" in run("".join(sales_csv(Sale.objects.all())))
