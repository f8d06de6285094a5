"""Each function here changes orders, together with the sale's counters, its ledger and the event.

All of that commits in one transaction under the sale's lock. The rest follows only for the orders
that the guarded UPDATE really changed, so a repeat does nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings

from inventory import ledger
from inventory.live import state
from inventory.locks import locked_sale, skipping_on_trouble
from inventory.models import Sale, StockMovement
from inventory.stock import add_sold
from orders import batch_sql, transitions
from orders.events import outbox
from orders.models import Notice, Order, Payment, Status
from orders.transitions import Moved, move

EXPIRY_BATCH = 2000
Kind = StockMovement.Kind
Why = Mapping[str, str]  # A `Why` has an operator's `actor` and `reason`, or is empty.


def expire_orders(*, now: datetime) -> int:
    """Expire a batch of the orders that were due by `now`, and return how many were tried.

    A sale that is busy, or whose expiry fails, is passed over, and others take its place.
    """
    unapplied = Payment.objects.filter(state=Payment.State.WAITING).values("order_id")
    processing = Notice.objects.filter(is_waiting=True, kind=Notice.Kind.PROCESSING)
    overdue = Order.objects.filter(status=Status.PENDING, pay_by__lte=now)
    overdue = overdue.exclude(pk__in=unapplied).exclude(pk__in=processing.values("order_id"))
    expired = 0
    while True:
        by_sale = defaultdict(list)
        oldest = overdue.order_by("pay_by").values_list("sale", "id")[:EXPIRY_BATCH]
        for sale_id, order_id in oldest:
            by_sale[sale_id].append(order_id)
        passed_over = set(by_sale)
        for sale_id, order_ids in by_sale.items():
            with skipping_on_trouble("expiry", sale_id):
                with locked_sale(sale_id) as sale:
                    moved = move(transitions.EXPIRE, order_ids, now=now)
                    _release(sale, moved, Kind.EXPIRED)
                    outbox.announce("order.expired", [order.id for order in moved])
                expired += len(order_ids)
                passed_over.remove(sale_id)
        if not passed_over:
            return expired
        overdue = overdue.exclude(sale__in=passed_over)


# The caller of each function below must have locked the order's sale.


def mark_paid(sale: Sale, order_ids: list[int]) -> None:
    if paid := move(transitions.PAY, order_ids):
        sale.paid += sum(order.quantity for order in paid)
        sale.save(update_fields=["paid"])
        outbox.announce("order.paid", [order.id for order in paid])


def cancel(sale: Sale, order_id: int, why: Why) -> bool:
    free = move(transitions.CANCEL_FREE, [order_id])
    sale.paid -= sum(order.quantity for order in free)
    moved = free or move(transitions.CANCEL, [order_id])
    _release(sale, moved, Kind.CANCELLED, why)
    outbox.announce("order.cancelled", [order.id for order in moved], why)
    return bool(moved)


def extend(order_id: int, pay_by: datetime, why: Why) -> bool:
    moved = move(transitions.EXTEND, [order_id], pay_by=pay_by)
    outbox.announce("order.extended", [order.id for order in moved], why)
    return bool(moved)


def extend_while_processing(order_id: int) -> None:
    by = timedelta(seconds=settings.SECKILL_PROCESSING_SECONDS)
    moved = move(transitions.EXTEND_ONCE, [order_id], by=by)
    outbox.announce("order.extended", [order.id for order in moved])


def mark_refunded(sale: Sale, order_id: int, why: Why) -> bool:
    moved = move(transitions.REFUND, [order_id])
    for order in moved:
        sale.paid, sale.refunded = sale.paid - order.quantity, sale.refunded + order.quantity
        sale.save(update_fields=["paid", "refunded"])
        outbox.announce("order.refunded", [order.id], why)
    return bool(moved)


def restock(sale: Sale, order_id: int, why: Why) -> bool:
    moved = move(transitions.RESTOCK, [order_id])
    sale.refunded -= sum(order.quantity for order in moved)
    _release(sale, moved, Kind.REFUNDED, why)
    return bool(moved)


def take_units_again(sale: Sale, order: Order) -> bool:
    """Take an expired order's units again, if PostgreSQL and then Redis both find them free."""
    unsold = sale.variants.get(number=order.variant).unsold
    held = batch_sql.held_units(sale, [order.buyer]).get(order.buyer, 0)
    if order.quantity > min(unsold, sale.per_buyer_limit - held):
        return False
    ledger.apply_to_redis(sale.pk)
    return state.take_for_revival(sale, order.buyer, order.variant, order.quantity)


def revive(sale: Sale, order_id: int) -> None:
    """Make an expired order paid, once `take_units_again` succeeded and its payment is applied."""
    (order,) = move(transitions.REVIVE, [order_id])
    batch_sql.add_holdings(sale, {order.buyer: order.quantity})
    add_sold(sale, {order.variant: order.quantity})
    sale.paid, sale.returned = sale.paid + order.quantity, sale.returned - order.quantity
    sale.revived += 1
    sale.save(update_fields=["sold", "paid", "returned", "revived"])
    taken = StockMovement(
        kind=Kind.REVIVED, variant=order.variant, units=-order.quantity, order_id=order.id
    )
    ledger.record(sale, [taken])
    outbox.announce("order.paid", [order.id])


def _release(sale: Sale, orders: list[Moved], kind: str, why: Why | None = None) -> None:
    if not orders:
        return
    by_buyer: Counter[str] = Counter()
    by_variant: Counter[int] = Counter()
    for order in orders:
        by_buyer[order.buyer] += order.quantity
        by_variant[order.variant] -= order.quantity
    batch_sql.release_holdings(sale, by_buyer)
    add_sold(sale, by_variant)
    sale.returned += by_buyer.total()
    sale.save(update_fields=["sold", "paid", "refunded", "returned"])
    movements = [
        StockMovement(
            kind=kind,
            variant=order.variant,
            units=order.quantity,
            buyer=order.buyer,
            allowance=order.quantity,
            order_id=order.id,
            reason=why["reason"] if why else "",
        )
        for order in orders
    ]
    ledger.record(sale, movements)
