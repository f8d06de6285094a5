"""Money that the shop reports. Each payment is applied to its order or marked for refund."""

from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.live import SaleMissing, state
from inventory.locks import locked_sale
from inventory.models import Sale
from orders.lifecycle import mark_paid
from orders.models import Order, Payment, Status
from orders.webhooks import outbox

ORDER_WAIT = timedelta(hours=1)
BEHIND_MS = 60_000
BATCH = 500
State, Reason = Payment.State, Payment.Reason


@transaction.atomic
def record_payment(
    *, payment_id: str, order_id: int, amount: Decimal, currency: str, succeeded: bool
) -> Payment:
    facts = {"order_id": order_id, "amount": amount, "currency": currency}
    failures = Payment.objects.filter(state=State.FAILED)
    same_outcome = Payment.objects.exclude(state=State.FAILED) if succeeded else failures
    payment, _ = same_outcome.get_or_create(
        payment_id=payment_id,
        defaults={**facts, "state": State.WAITING if succeeded else State.FAILED},
    )
    if succeeded and any(getattr(payment, name) != value for name, value in facts.items()):
        detail = "This payment_id is recorded with another order, amount or currency."
        raise Problem(Code.KEY_REUSED, detail)
    if payment.state == State.WAITING:
        _apply(payment)
    return payment


def apply_waiting_payments(*, now: datetime) -> None:
    """Apply payments that came before their orders, and give up on orders that never came."""
    waiting = Payment.objects.filter(state=State.WAITING).order_by("pk")
    stored = Exists(Order.objects.filter(pk=OuterRef("order_id")))
    for payment in waiting.filter(stored)[:BATCH]:
        _apply(payment)
    unknown = waiting.filter(~stored, received_at__lte=now - ORDER_WAIT)[:BATCH]
    if not unknown or _settlement_is_behind():
        return
    for payment in unknown:
        with transaction.atomic():
            if _still_waiting(payment):
                _owe_refund(payment, Reason.UNKNOWN_ORDER)


@transaction.atomic
def mark_refunded(*, payment: Payment) -> Payment:
    # Locked as in `_apply`, so that the order's `refund_due` agrees with all of its payments.
    order = Order.objects.filter(pk=payment.order_id).first()
    with locked_sale(order.sale_id) if order else transaction.atomic():
        due = Payment.objects.filter(order_id=payment.order_id, state=State.REFUND_DUE)
        due.filter(pk=payment.pk).update(state=State.REFUNDED, refunded_at=timezone.now())
        Order.objects.filter(pk=payment.order_id).update(refund_due=Exists(due))
    payment.refresh_from_db()
    if payment.state != State.REFUNDED:
        raise Problem(Code.INVALID_TRANSITION, "No refund is due for this payment.")
    return payment


def _settlement_is_behind() -> bool:
    """After a long outage, an order that has not come may still be among the claims."""
    live = Sale.objects.filter(finished_at=None).values_list("pk", flat=True)
    try:
        return any(state.read_counters(sale_id).backlog_age_ms > BEHIND_MS for sale_id in live)
    except (RedisError, SaleMissing):
        return True


def _apply(payment: Payment) -> None:
    order = Order.objects.filter(pk=payment.order_id).first()
    if order is None:
        return
    with locked_sale(order.sale_id) as sale:
        if not _still_waiting(payment):
            return
        if payment.currency != order.currency:
            _owe_refund(payment, Reason.WRONG_CURRENCY)
        elif payment.amount != order.amount:
            _owe_refund(payment, Reason.WRONG_AMOUNT)
        elif mark_paid(sale, order):
            payment.state = State.APPLIED
            payment.save()
        else:
            order.refresh_from_db()
            _owe_refund(payment, Reason.TWICE if order.status == Status.PAID else Reason.LATE)


def _still_waiting(payment: Payment) -> bool:
    payment.refresh_from_db(from_queryset=Payment.objects.select_for_update())
    return payment.state == State.WAITING


def _owe_refund(payment: Payment, reason: Payment.Reason) -> None:
    payment.state, payment.reason = State.REFUND_DUE, reason
    payment.save()
    Order.objects.filter(pk=payment.order_id).update(refund_due=True)
    outbox.announce_refund(payment)
