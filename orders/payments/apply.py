"""Applies recorded payments to their orders, a sale at a time, or marks them for refund."""

import contextlib
from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing, state
from inventory.live.claims import batches
from inventory.locks import SaleBusy, bounded_transaction, locked_sale
from inventory.models import Sale
from orders.lifecycle import mark_paid
from orders.models import Order, Payment, Status
from orders.webhooks import outbox

ORDER_WAIT = timedelta(hours=1)
BEHIND_MS = 60_000
GIVE_UP_BATCH = 500
State, Reason = Payment.State, Payment.Reason


def apply_payments(*, payments: QuerySet[Payment]) -> dict[int, Payment]:
    """Applies those that wait, unless their order is not stored yet or its sale is busy.

    Returns the ones that it has dealt with, as they are now, by primary key.
    """
    sale_of_order = Subquery(Order.objects.filter(pk=OuterRef("order_id")).values("sale"))
    waiting = payments.filter(state=State.WAITING).annotate(sale=sale_of_order).order_by("pk")
    by_sale = defaultdict(list)
    for pk, sale_id in waiting.values_list("pk", "sale"):
        if sale_id:
            by_sale[sale_id].append(pk)
    done: dict[int, Payment] = {}
    for sale_id, pks in by_sale.items():
        with contextlib.suppress(SaleBusy):
            for batch in batches(pks):
                done |= _apply_batch(sale_id, batch)
    return done


def apply_waiting_payments(*, now: datetime) -> None:
    """Apply the payments that had to wait, and give up on orders that never came."""
    apply_payments(payments=Payment.objects.all())
    stored = Exists(Order.objects.filter(pk=OuterRef("order_id")))
    unknown = Payment.objects.filter(
        ~stored, state=State.WAITING, received_at__lte=now - ORDER_WAIT
    )
    if not unknown.exists() or _settlement_is_behind():
        return
    with bounded_transaction():
        for payment in unknown.select_for_update(skip_locked=True)[:GIVE_UP_BATCH]:
            _owe_refund(payment, Reason.UNKNOWN_ORDER)


def mark_refunded(*, payment: Payment) -> Payment:
    # Under the sale's lock, so that the order's `refund_due` agrees with all of its payments.
    order = Order.objects.filter(pk=payment.order_id).first()
    with locked_sale(order.sale_id) if order else bounded_transaction():
        due = Payment.objects.filter(order_id=payment.order_id, state=State.REFUND_DUE)
        due.filter(pk=payment.pk).update(state=State.REFUNDED, refunded_at=timezone.now())
        Order.objects.filter(pk=payment.order_id).update(refund_due=Exists(due))
    payment.refresh_from_db()
    if payment.state != State.REFUNDED:
        raise Problem(Code.INVALID_TRANSITION, "No refund is due for this payment.")
    return payment


def _apply_batch(sale_id: int, pks: list[int]) -> dict[int, Payment]:
    with locked_sale(sale_id) as sale:
        payments = Payment.objects.select_for_update().order_by("pk").in_bulk(pks)
        waiting = [payment for payment in payments.values() if payment.state == State.WAITING]
        orders = Order.objects.in_bulk([payment.order_id for payment in waiting])
        applied, refused = [], []
        for payment in waiting:
            order = orders[payment.order_id]
            if reason := _reason_to_refuse(payment, order):
                refused.append((payment, reason))
            else:
                order.status, payment.state = Status.PAID, State.APPLIED
                applied.append(payment)
        mark_paid(sale, [payment.order_id for payment in applied])
        Payment.objects.filter(pk__in=[each.pk for each in applied]).update(state=State.APPLIED)
        for payment, reason in refused:
            _owe_refund(payment, reason)
    return payments


def _reason_to_refuse(payment: Payment, order: Order) -> Payment.Reason | None:
    if payment.currency != order.currency:
        return Reason.WRONG_CURRENCY
    if payment.amount != order.amount:
        return Reason.WRONG_AMOUNT
    if order.status == Status.PAID:
        return Reason.TWICE
    return None if order.status == Status.PENDING else Reason.LATE


def _owe_refund(payment: Payment, reason: Payment.Reason) -> None:
    payment.state, payment.reason = State.REFUND_DUE, reason
    payment.save()
    Order.objects.filter(pk=payment.order_id).update(refund_due=True)
    outbox.announce_refund(payment)


def _settlement_is_behind() -> bool:
    """After a long outage, an order that has not come may still be among the claims."""
    live = Sale.objects.live().values_list("pk", flat=True)
    try:
        return any(state.read_counters(sale_id).backlog_age_ms > BEHIND_MS for sale_id in live)
    except (RedisError, SaleMissing):
        return True
