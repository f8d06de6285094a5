"""A notice says that a payment is processing, includes shipping, or was refunded.

Notifications come in any order, so a notice waits until its order or its payment is stored.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Case, Exists, Max, OuterRef, Q, QuerySet, Subquery, Sum, When

from inventory.locks import bounded_transaction, locked_sale, skipping_on_trouble
from inventory.models import Sale
from orders import lifecycle
from orders.models import Notice, Order, Payment
from orders.payments import refunds
from orders.payments.apply import apply_payments

KEEP_WAITING = timedelta(days=3)  # A provider may go on repeating the payment itself for this long.
Kind, State = Notice.Kind, Payment.State


def apply_notices(*, notices: QuerySet[Notice]) -> None:
    """Apply the waiting notices whose order or payment is stored, but skip busy sales."""
    # This check is cheap, which matters because beat calls twice a second.
    if not notices.filter(is_waiting=True).exists():
        return
    payment = _payments_of(OuterRef("payment_id"))
    paid_order = Subquery(payment.values("order_id"))
    ready = (
        notices.filter(is_waiting=True)
        .annotate(order=Case(When(kind=Kind.PROCESSING, then="order_id"), default=paid_order))
        .annotate(sale=Subquery(Order.objects.filter(pk=OuterRef("order")).values("sale")))
        .filter(
            Q(~Q(kind=Kind.REFUND), sale__isnull=False)
            | Q(Exists(payment.exclude(state=State.WAITING)), kind=Kind.REFUND)
        )
    )
    by_sale = defaultdict(list)
    for notice in ready.order_by("pk"):
        by_sale[notice.sale].append(notice)
    for sale_id, its_notices in by_sale.items():
        with skipping_on_trouble("payment notices", sale_id):
            for notice in its_notices:
                _apply(notice, sale_id)


def apply_notice(notice: Notice) -> Payment | Notice:
    """Apply one notice, and return its payment if it has one, or else the refreshed notice."""
    apply_notices(notices=Notice.objects.filter(pk=notice.pk))
    return _payments_of(notice.payment_id).first() or Notice.objects.get(pk=notice.pk)


def forget_stale_notices(*, now: datetime) -> None:
    """Delete the notices that waited in vain, which were about the shop's other goods."""
    Notice.objects.filter(is_waiting=True, received_at__lt=now - KEEP_WAITING).delete()


def _payments_of(payment_id: object) -> QuerySet[Payment]:
    """Select the payment with this ID that did not fail. A constraint allows at most one."""
    return Payment.objects.filter(~Q(state=State.FAILED), payment_id=payment_id)


def _apply(notice: Notice, sale_id: int | None) -> None:
    payments = _payments_of(notice.payment_id)
    with locked_sale(sale_id) if sale_id else bounded_transaction() as sale:
        if notice.kind == Kind.PROCESSING:
            lifecycle.extend_while_processing(notice.order_id)
        elif notice.kind == Kind.EXTRA:
            _add_extra(payments.select_for_update().get(), notice)
        else:
            _add_refunds(payments.select_for_update().get(), sale)
        Notice.objects.filter(pk=notice.pk).update(is_waiting=False)
    if notice.kind == Kind.EXTRA:
        apply_payments(payments=payments)


def _add_extra(payment: Payment, notice: Notice) -> None:
    """Add shipping and tax to a payment, and have it judged again if its amount looked wrong."""
    was_refused = (payment.state, payment.reason) == (State.REFUND_DUE, Payment.Reason.WRONG_AMOUNT)
    if payment.state == State.WAITING or (was_refused and not payment.refunded_amount):
        payment.extra_amount, payment.state, payment.reason = notice.amount, State.WAITING, ""
        refunds.save_with_its_order(payment)


def _add_refunds(payment: Payment, sale: Sale | None) -> None:
    """Add up a payment's refunds. Only a refund of the whole makes its order `refunded`."""
    told = Notice.objects.filter(kind=Kind.REFUND, payment_id=payment.payment_id)
    sums = told.aggregate(
        parts=Sum("amount", filter=~Q(refund_id=""), default=0),
        total=Max("amount", filter=Q(refund_id=""), default=0),
    )
    refunded = payment.amount if told.filter(amount=None).exists() else max(sums.values())
    if payment.state == State.REFUNDED:
        return
    if refunded < payment.amount:
        payment.refunded_amount = refunded
        payment.save()
        return
    had_paid = payment.state == State.APPLIED
    refunds.note_refunded(payment)
    if sale and had_paid:
        lifecycle.mark_refunded(sale, payment.order_id, {})
