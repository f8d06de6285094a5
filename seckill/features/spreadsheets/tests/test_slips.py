"""What an operator plainly meant is imported, and what they cannot have meant is not."""

import io
from datetime import UTC, date, datetime

import openpyxl
import pytest
from django.core.management import CommandError
from django.utils import translation

from inventory.models import Sale
from seckill.features.spreadsheets.importing import import_sales
from seckill.features.spreadsheets.tests.samples import CLEAN, OPTIONS

pytestmark = pytest.mark.usefixtures("stores")
MIDNIGHT = datetime(2099, 11, 10, 16, tzinfo=UTC)  # The 11th begins then in Shanghai.
NEXT_MIDNIGHT = datetime(2099, 11, 11, 16, tzinfo=UTC)


@pytest.mark.parametrize(
    ("end", "meant"),
    [
        *((each, NEXT_MIDNIGHT) for each in ("2099-11-11", "2099年11月11日", "Nov 11 2099")),
        *((each, NEXT_MIDNIGHT) for each in (date(2099, 11, 11), "2099-11-11 24:00")),
        *((each, MIDNIGHT) for each in ("2099-11-11 00:00", "2099-11-11 12 AM")),
        (datetime.fromisoformat("2099-11-11"), MIDNIGHT),
    ],
    ids=str,
)
def test_an_end_with_only_a_date_is_the_end_of_that_day(run, end, meant):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["name", "price", "stock", "starts_at", "ends_at"])
    book.active.append(["Tea", 5, 7, date(2099, 11, 10), end])
    book.save(content)
    run(content.getvalue(), "--currency", "CNY", name="sales.xlsx")
    sale = Sale.objects.get()
    assert (sale.starts_at, sale.ends_at) == (datetime(2099, 11, 9, 16, tzinfo=UTC), meant)


@pytest.mark.parametrize(
    ("price", "fitting", "other"),
    [
        ("$12.50", "AUD", "CNY"),
        ("13.00 €", "EUR", "CNY"),
        ("￥9", "CNY", "USD"),
        ("£9", "GBP", "EUR"),
    ],
)
def test_a_price_with_another_currencys_sign_is_refused(run, price, fitting, other):
    with pytest.raises(CommandError, match=f"Row 2.*but the sale is in {other}"):
        run(f"name,price,stock,currency\nTea,{price},7,{other}", *OPTIONS)
    run(f"name,price,stock,currency\nTea,{price},7,{fitting}", *OPTIONS)
    assert Sale.objects.get().currency == fitting


@pytest.mark.parametrize(
    "total", ["小计,,9,4", "Subtotal:,,9,99", "Mugs Total,,9,7", "杯子 汇总,,9,7", ",合计,9,7"]
)
def test_a_subtotal_is_no_sale(run, total):
    with pytest.raises(CommandError, match=r"Row 5: This may be a sale, or the total"):
        run(f"name,sku,price,stock\nTea,,5,1\nMug,,4,3\nCup,,5,4\n{total}", *OPTIONS)
    run("name,sku,price,stock\nTea,,5,1\nPossum,,4,1\nColgate Total,,5,4", *OPTIONS)
    assert Sale.objects.count() == 3


def test_a_corrected_start_warns_of_the_second_draft(run):
    content = "name,price,stock,starts_at\nTea,5,7,2098-01-01 {}:00"
    said = [run(content.format(hour), *OPTIONS) for hour in (10, 10, 11)]
    assert ["this makes a second one" in each for each in said] == [False, False, True]


def test_what_has_changed_is_said_in_the_readers_language(run):
    run(CLEAN)
    content = CLEAN.replace("9.90", "8.80").replace(",2\n", ",3\n").encode()
    with translation.override("zh-hans"):
        (changed, _) = import_sales(name="a.csv", content=content, defaults={}, dry_run=True).steps
        assert changed.verdict == "有改动：每人限购, 规格"
