"""How an order that awaits payment ends: once, by an update guarded on its status."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.locks import SaleBusy, locked_sale
from inventory.models import Sale, StockMovement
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


def mark_paid(sale: Sale, order_ids: list[int]) -> None:
    """For orders of a locked sale."""
    paid = _leave_pending(order_ids, Status.PAID)
    if paid:
        sale.paid += sum(quantity for _, _, quantity in paid)
        sale.save(update_fields=["paid"])
        outbox.announce("order.paid", [order_id for order_id, _, _ in paid])


def _release(sale: Sale, order_ids: list[int], status: Status) -> None:
    released = _leave_pending(order_ids, status)
    if not released:
        return
    units: Counter[str] = Counter()
    for _, buyer, quantity in released:
        units[buyer] += quantity
    _release_holdings(sale, units)
    sale.sold -= units.total()
    sale.returned += units.total()
    sale.save(update_fields=["sold", "returned"])
    movements = [
        StockMovement(kind=status, units=count, buyer=buyer, allowance=count, order_id=order_id)
        for order_id, buyer, count in released
    ]
    ledger.record(sale, movements)
    outbox.announce(f"order.{status}", [order_id for order_id, _, _ in released])


def _leave_pending(order_ids: list[int], status: str) -> list[tuple[int, str, int]]:
    """The ID, buyer and quantity of those orders that this call moved to `status`."""
    # The concatenation keeps the planner off the index of all pending orders.
    return batch_sql.query(
        """UPDATE orders_order SET status = %(status)s
           WHERE id = ANY(ARRAY(SELECT jsonb_array_elements_text(%(rows)s::jsonb)::bigint))
               AND status || '' = 'pending_payment'
           RETURNING id, buyer, quantity""",
        order_ids,
        status=status,
    )


def _release_holdings(sale: Sale, units: Mapping[str, int]) -> None:
    # As an upsert, which always goes by the primary key. Every live order has its holding.
    batch_sql.query(
        """INSERT INTO orders_holding AS held (sale_id, buyer, units, max_units)
           SELECT %(sale)s, key, value::int, value::int FROM jsonb_each(%(rows)s::jsonb)
           ON CONFLICT (sale_id, buyer) DO UPDATE SET units = held.units - excluded.units""",
        dict(units),
        sale=sale.pk,
    )
