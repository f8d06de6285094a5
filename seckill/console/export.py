"""Orders as a CSV file that a spreadsheet opens without changing it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from inventory.database import pages
from orders.models import Order

_FIELDS = ("id", "sale", "buyer", "quantity", "amount", "currency", "status", "refund_due")
_TIMES = ("created_at", "pay_by")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/%eE+\-]+")


def text_cell(text: str) -> str:
    if _FORMULA.match(text):
        return f"'{text}"
    # A spreadsheet keeps 15 digits of a number. With a tab after it, the cell is text.
    return f"{text}\t" if _NUMBER_OR_DATE.fullmatch(text) else text


def orders_csv(orders: QuerySet[Order]) -> Iterator[str]:
    zone = timezone.get_default_timezone()
    header = [*_FIELDS, *(f"{name} ({settings.TIME_ZONE})" for name in _TIMES)]
    yield "\ufeff" + _lines([header])  # Without the mark, Excel does not read UTF-8.
    for batch in pages(orders.values_list(*_FIELDS, *_TIMES), "-id"):
        yield _lines(
            [
                *(text_cell(str(order_id)), sale, text_cell(buyer), *plain),
                *(f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}" for time in (created_at, pay_by)),
            ]
            for order_id, sale, buyer, *plain, created_at, pay_by in batch
        )


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
