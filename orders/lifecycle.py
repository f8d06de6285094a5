"""Each function here changes orders, together with the sale's counters, its ledger and the event.

All of that commits in one transaction under the sale's lock. The rest follows only for the orders
that the guarded UPDATE really changed, so a repeat does nothing.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime

from django.conf import settings
from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext as _
from redis import RedisError

from inventory import ledger
from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing, chain, state
from inventory.locks import locked_sale, require_locked, skipping_on_trouble
from inventory.models import Sale, StockMovement
from inventory.stock import add_sold
from orders import batch_sql, outbox, transitions
from orders.models import Checkout, Loss, Notice, Order, Payment, Status
from orders.transitions import Moved, move

EXPIRY_BATCH = 2000
Why = Mapping[str, str]  # A `Why` has an operator's `actor` and `reason`, or is empty.
# What the shop said before an order's present deadline is out of date.
SHOP_WAS_ASKED = Exists(
    Checkout.objects.filter(order=OuterRef("pk"), provider="", created_at__gte=OuterRef("pay_by"))
)


class OffersComeFirst(Exception):
    """Entries wait for these units. Only once beat has served them is it known if any are left."""


def overdue_orders(*, now: datetime) -> QuerySet[Order]:
    """Select the unpaid orders that were due by `now`, unless news of a payment waits for them."""
    payments = Payment.objects.filter(state=Payment.State.WAITING).values("order_id")
    notices = Notice.objects.filter(is_waiting=True).values("order_id")
    unpaid = Order.objects.filter(status=Status.PENDING, pay_by__lte=now)
    return unpaid.exclude(pk__in=payments).exclude(pk__in=notices)


def expire_orders(*, now: datetime, among: Q | None = None) -> int:
    """Expire a batch of the orders that were due by `now`, and return how many were tried.

    A sale that is busy, or whose expiry fails, is passed over, and others take its place.
    """
    in_doubt = Loss.objects.filter(reviewed=False).values("sale_id")
    overdue = overdue_orders(now=now).filter(among or Q()).exclude(sale__in=in_doubt)
    overdue = overdue.filter(RawSQL(transitions.MAY_RELEASE, [], BooleanField()))
    if settings.SECKILL_PAYMENT_CLOSE_URL:
        overdue = overdue.filter(SHOP_WAS_ASKED)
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
                    if _may_have_lost_payments(sale):
                        continue
                    expire(sale, order_ids, {}, now=now)
                expired += len(order_ids)
                passed_over.remove(sale_id)
        if not passed_over:
            return expired
        overdue = overdue.exclude(sale__in=passed_over)


def _may_have_lost_payments(sale: Sale) -> bool:
    """Ask Redis, since expiry may come to a restored sale before the sweep has."""
    with contextlib.suppress(RedisError, SaleMissing):
        if chain.has_lost_commits(sale):
            return True
    return Loss.objects.filter(sale_id=sale.pk, reviewed=False).exists()


# The caller of each function below must have locked the order's sale.


def require(order: Order, *statuses: Status) -> None:
    """Refresh the order, and refuse the request unless it has one of these statuses."""
    order.refresh_from_db()
    if order.status not in statuses:
        detail = _("The order is %s.") % order.get_status_display().lower()
        raise Problem(Code.INVALID_TRANSITION, detail)


def mark_paid(sale: Sale, order_ids: list[int], why: Why | None = None) -> None:
    require_locked(sale.pk)
    if paid := move(transitions.PAY, order_ids):
        sale.paid += sum(order.quantity for order in paid)
        sale.save(update_fields=["paid"])
        outbox.announce("order.paid", [order.id for order in paid], why)


def expire(sale: Sale, order_ids: list[int], why: Why, *, now: datetime) -> None:
    moved = move(transitions.EXPIRE, order_ids, now=now)
    release(sale, moved, StockMovement.Kind.EXPIRED, why)
    outbox.announce("order.expired", [order.id for order in moved], why)


def cancel(sale: Sale, order_id: int, why: Why) -> bool:
    require_locked(sale.pk)
    free = move(transitions.CANCEL_FREE, [order_id])
    sale.paid -= sum(order.quantity for order in free)
    moved = free or move(transitions.CANCEL, [order_id])
    release(sale, moved, StockMovement.Kind.CANCELLED, why)
    outbox.announce("order.cancelled", [order.id for order in moved], why)
    return bool(moved)


def extend(order_id: int, pay_by: datetime, why: Why) -> bool:
    moved = move(transitions.EXTEND, [order_id], pay_by=pay_by)
    outbox.announce("order.extended", [order.id for order in moved], why)
    return bool(moved)


def take_units_again(sale: Sale, order: Order) -> str:
    """Take an expired order's units again, or return the obstacle that PostgreSQL or Redis sees."""
    require_locked(sale.pk)
    variant = sale.variants.get(number=order.variant)
    is_waited_for = variant.has_waiters and timezone.now() < sale.closes_at
    if (is_waited_for or variant.kept) and order.quantity <= variant.unsold:
        raise OffersComeFirst
    if is_waited_for:
        return Payment.Obstacle.WAITERS
    held = batch_sql.held_units(sale, [order.buyer]).get(order.buyer, 0)
    if order.quantity > sale.per_buyer_limit - held:
        return Payment.Obstacle.LIMIT
    shared = batch_sql.held_in_campaign(sale, [order.buyer]).get(order.buyer, 0)
    if sale.campaign_limit and order.quantity > sale.campaign_limit - shared:
        return Payment.Obstacle.CAMPAIGN_LIMIT
    if order.quantity > variant.free:
        return Payment.Obstacle.SOLD
    ledger.apply_to_redis(sale.pk)
    return state.take_for_revival(sale, order.buyer, order.variant, order.quantity)


def revive(sale: Sale, order_id: int, why: Why) -> None:
    """Make an expired order paid, once `take_units_again` succeeded and its payment is applied."""
    require_locked(sale.pk)
    (order,) = move(transitions.REVIVE, [order_id])
    batch_sql.add_holdings(sale, {order.buyer: order.quantity})
    add_sold(sale, {order.variant: order.quantity})
    sale.paid, sale.returned = sale.paid + order.quantity, sale.returned - order.quantity
    sale.revived += 1
    sale.save(update_fields=["sold", "paid", "returned", "revived"])
    taken = StockMovement(
        kind=StockMovement.Kind.REVIVED,
        variant=order.variant,
        units=-order.quantity,
        order_id=order.id,
    )
    ledger.record(sale, [taken])
    outbox.announce("order.paid", [order.id], why)


def release(sale: Sale, orders: list[Moved], kind: str, why: Why | None = None) -> None:
    """Put the units of these orders back on sale, and free them of their buyers' limits."""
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
