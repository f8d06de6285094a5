"""How an order that awaits payment ends: once, by an update guarded on its status."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.locks import SaleBusy, locked_sale
from inventory.models import Sale, StockMovement
from inventory.stock import add_sold
from orders import batch_sql
from orders.models import Order, Payment, Status
from orders.webhooks import outbox

EXPIRY_BATCH = 2000


def cancel_order(*, order: Order) -> Order:
    """Cancelling twice is harmless. A paid, expired or failed order raises Problem."""
    with locked_sale(order.sale_id) as sale:
        _release(sale, [order.pk], Status.CANCELLED)
        order.refresh_from_db()
    if order.status != Status.CANCELLED:
        raise Problem(Code.INVALID_TRANSITION, f"The order is {order.status}.")
    return order


def expire_orders(*, now: datetime) -> int:
    """Expire one batch of orders that were due by `now`, and return its size. Skips busy sales."""
    unapplied = Payment.objects.filter(state=Payment.State.WAITING).values("order_id")
    overdue = Order.objects.filter(status=Status.PENDING, pay_by__lte=now).exclude(pk__in=unapplied)
    expired = 0
    while not expired:
        by_sale = defaultdict(list)
        for sale_id, order_id in overdue.order_by("pay_by").values_list("sale", "id")[
            :EXPIRY_BATCH
        ]:
            by_sale[sale_id].append(order_id)
        if not by_sale:
            break
        for sale_id, order_ids in by_sale.items():
            try:
                with locked_sale(sale_id) as sale:
                    _release(sale, order_ids, Status.EXPIRED)
                expired += len(order_ids)
            except SaleBusy:
                overdue = overdue.exclude(sale=sale_id)
    return expired


class _Moved(NamedTuple):
    id: int
    buyer: str
    quantity: int
    variant: int


def mark_paid(sale: Sale, order_ids: list[int]) -> None:
    """For orders of a locked sale."""
    paid = _leave_pending(order_ids, Status.PAID)
    if paid:
        sale.paid += sum(order.quantity for order in paid)
        sale.save(update_fields=["paid"])
        outbox.announce("order.paid", [order.id for order in paid])


def _release(sale: Sale, order_ids: list[int], status: Status) -> None:
    released = _leave_pending(order_ids, status)
    if not released:
        return
    by_buyer: Counter[str] = Counter()
    by_variant: Counter[int] = Counter()
    for order in released:
        by_buyer[order.buyer] += order.quantity
        by_variant[order.variant] -= order.quantity
    _release_holdings(sale, by_buyer)
    add_sold(sale, by_variant)
    sale.returned += by_buyer.total()
    sale.save(update_fields=["sold", "returned"])
    movements = [
        StockMovement(
            kind=status,
            variant=order.variant,
            units=order.quantity,
            buyer=order.buyer,
            allowance=order.quantity,
            order_id=order.id,
        )
        for order in released
    ]
    ledger.record(sale, movements)
    outbox.announce(f"order.{status}", [order.id for order in released])


def _leave_pending(order_ids: list[int], status: str) -> list[_Moved]:
    """Those orders that this call moved to `status`."""
    # The concatenation keeps the planner off the index of all pending orders.
    rows = batch_sql.query(
        """UPDATE orders_order SET status = %(status)s
           WHERE id = ANY(ARRAY(SELECT jsonb_array_elements_text(%(rows)s::jsonb)::bigint))
               AND status || '' = 'pending_payment'
           RETURNING id, buyer, quantity, variant""",
        order_ids,
        status=status,
    )
    return [_Moved(*row) for row in rows]


def _release_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    # As an upsert, which always goes by the primary key. Every live order has its holding.
    batch_sql.query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, value::int FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE SET units = held.units - excluded.units""",
        dict(units),
        sale=sale.pk,
    )
