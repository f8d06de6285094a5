"""Makes a PostgreSQL that was restored to an earlier time safe to sell from.

Seckill notices by itself what Redis has seen and PostgreSQL lacks. But Redis sees no payment, and
may have been lost too, so after a restore every sale is in doubt.
docs/operations.md has the procedure. Every step here can be repeated.
"""

import math
from datetime import datetime, timedelta

from inventory.database import database_now
from inventory.idempotency import forget_http_answers
from inventory.journal import backlog
from inventory.journal.chains import knowing, one_of_each_chain
from inventory.models import Sale
from orders.models import Order, Status
from orders.reconciliation import unknown_sales
from orders.reconciliation.rebuild import rebuild
from orders.settlement import settle
from seckill.operating.sales import set_paused


def extend_unpaid_orders(*, duration: timedelta) -> tuple[int, datetime]:
    """Any of them may have been paid since the backup. Returns how many wait, and until when.

    So may a claim of the backup's journal, which therefore becomes an order first.
    """
    for sale_id in set(backlog.with_claims().values_list("sale", flat=True)):
        settle(sale_id, seconds=math.inf)
    until = database_now() + duration
    unpaid = Order.objects.filter(status=Status.PENDING)
    unpaid.filter(pay_by__lt=until).update(pay_by=until)
    return unpaid.count(), until


def pause_sales() -> list[int]:
    """Their lost orders' units look unsold, and only an operator knows whether they are."""
    running = Sale.objects.published().filter(closed_at=None, ends_at__gt=database_now())
    return [set_paused(sale_id=sale.pk, paused=True).pk for sale in running.order_by("pk")]


def reset_redis() -> None:
    """Redis forgets what PostgreSQL lacks, and each lost order is kept before it is forgotten."""
    with knowing(unknown := unknown_sales.Search().whole_walk()):
        for sale_id in unknown:
            unknown_sales.close(sale_id)
            unknown_sales.remove(sale_id)
    for sale in one_of_each_chain(Sale.objects.published().filter(archived_at=None)):
        rebuild(sale_id=sale.pk, take_over=True)
    forget_http_answers()
