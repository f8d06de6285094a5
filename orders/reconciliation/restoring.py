"""Makes a PostgreSQL that was restored to an earlier time safe to sell from.

docs/operations.md has the procedure. Every step here can be repeated.
"""

import json
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from inventory.common.idempotency import forget_http_answers
from inventory.common.paging import in_pages
from inventory.database import database_now, next_id, skip_ids
from inventory.live import claims
from inventory.live.claims import claims_in
from inventory.locks import locked_sale
from inventory.models import Goods, Sale
from inventory.sales import set_paused
from orders import batch_sql, upgrades
from orders.models import Event, Order, Payment, Status
from orders.reconciliation import unknown_sales
from orders.reconciliation.rebuild import rebuild

# The shop still knows the lost rows by their IDs, so new rows start well past them.
ID_GAPS = {Goods: 100_000, Sale: 100_000, Payment: 1_000_000_000, Event: 1_000_000_000}


class LostOrder(NamedTuple):
    sale: int
    order_id: str
    buyer: str
    quantity: int

    def as_json(self) -> str:
        return json.dumps(self._asdict())


Report = Callable[[LostOrder], None]


def extend_unpaid_orders(*, duration: timedelta) -> tuple[int, datetime]:
    """Any of them may have been paid since the backup. Returns how many wait, and until when."""
    until = database_now() + duration
    unpaid = Order.objects.filter(status=Status.PENDING)
    unpaid.filter(pay_by__lt=until).update(pay_by=until)
    return unpaid.count(), until


def pause_sales() -> list[int]:
    """Their lost orders' units look unsold, and only an operator knows whether they are."""
    running = Sale.objects.published().filter(closed_at=None, ends_at__gt=database_now())
    return [set_paused(sale_id=sale.pk, paused=True).pk for sale in running.order_by("pk")]


def retire_lost_ids() -> None:
    for model, gap in ID_GAPS.items():
        skip_ids(model, through=next_id(model) + gap)


def reset_redis(*, report: Report) -> None:
    """Redis forgets what PostgreSQL lacks, and each order is reported before it is forgotten."""
    for sale_id in unknown_sales.Search().whole_walk():
        remove_unknown_sale(sale_id=sale_id, report=report)
    for sale_id in Sale.objects.published().filter(archived_at=None).values_list("pk", flat=True):
        unstored = list(_unstored(sale_id))
        with locked_sale(sale_id):
            upgrades.convert(sale_id)
        queued = {each.order_id for page in claims.read_all(sale_id) for each in claims_in(page)}
        for order in unstored:
            if int(order.order_id) not in queued:
                report(order)
        rebuild(sale_id=sale_id, take_over=True)
    forget_http_answers()


def remove_unknown_sale(*, sale_id: int, report: Report) -> None:
    unknown_sales.close(sale_id)
    for order in _unstored(sale_id):
        report(order)
    unknown_sales.remove(sale_id)


def _unstored(sale_id: int) -> Iterator[LostOrder]:
    for page in in_pages(unknown_sales.accepted_purchases(sale_id)):
        stored = {row.id for row in batch_sql.find_orders([order_id for order_id, *_ in page])}
        for order_id, buyer, quantity in page:
            if order_id not in stored:
                yield LostOrder(sale_id, str(order_id), buyer, quantity)
