"""A notice is any news of a payment but its success or failure, such as a refund or a dispute.

Notifications come in any order, so a notice waits until its order or its payment is stored. While
a notice that names an order waits, that order cannot expire.
"""

from collections import defaultdict
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, When

from inventory.common.errors import Problem, invalid
from inventory.common.money import same_currency
from inventory.locks import bounded_transaction, locked_sale, skipping_on_trouble
from inventory.models import Sale
from orders import outbox
from orders.models import Notice, NoticeKind, Order, Payment, RefusedCallback, Status
from orders.payments import facts, transitions
from orders.payments.apply import apply_payments
from orders.payments.facts import Callback, Refused
from orders.payments.record import NoticeHandler, keep_refused
from orders.transitions import EXTEND_ONCE, move
from seckill.features.refunds import refunds
from seckill.features.refunds.tally import ZERO, worth

KEEP_WAITING = timedelta(days=3)  # A provider may go on repeating the payment itself for this long.
State, Reason = Payment.State, Payment.Reason
UNDER_WAY = (NoticeKind.PROCESSING, NoticeKind.RESERVED)  # These come before there is any payment.
_KINDS = {
    facts.PROCESSING: NoticeKind.PROCESSING,
    facts.RESERVED: NoticeKind.RESERVED,
    facts.REFUNDED: NoticeKind.REFUND,
    facts.REFUND_FAILED: NoticeKind.REFUND_FAILED,
    facts.DISPUTED: NoticeKind.DISPUTED,
}


def record_notice(callback: Callback, received_at: datetime) -> Notice | Problem:
    """Store a callback as a notice. One that reports a known payment again gives its terms."""
    if callback.kind in (facts.SUCCEEDED, facts.CHARGED):
        kind = NoticeKind.TERMS
        callback = callback._replace(
            amount=callback.extra_amount, extra_amount=ZERO, whole_amount=callback.amount
        )
    elif refusal := _other_currency(callback):
        return refusal
    else:
        kind = _KINDS.get(callback.kind) or NoticeKind(callback.outcome)
    return Notice.objects.get_or_create(
        kind=kind,
        payment_id=callback.payment_id,
        order_id=callback.order_id,
        refund_id=callback.refund_id or callback.dispute_id,
        amount=callback.amount,
        extra_amount=callback.extra_amount,
        discount_amount=callback.discount_amount,
        currency=callback.currency,
        whole_amount=callback.whole_amount,
        occurred_at=callback.occurred_at,
        defaults={"received_at": received_at},
    )[0]


def apply_notices(*, notices: QuerySet[Notice]) -> None:
    """Apply the waiting notices whose order or payment is stored, but skip busy sales."""
    # This check is cheap, which matters because beat calls twice a second.
    if not notices.filter(is_waiting=True).exists():
        return
    payment = _payments_of(OuterRef("payment_id"))
    paid_order = Subquery(payment.values("order_id"))
    needs_only_its_order = Q(kind__in=(*UNDER_WAY, NoticeKind.TERMS))
    ready = (
        notices.filter(is_waiting=True)
        .annotate(order=Case(When(kind__in=UNDER_WAY, then="order_id"), default=paid_order))
        .annotate(sale=Subquery(Order.objects.filter(pk=OuterRef("order")).values("sale")))
        .filter(
            Q(needs_only_its_order, sale__isnull=False)
            | Q(~needs_only_its_order, Exists(payment.exclude(state=State.WAITING)))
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
    if notice.kind == NoticeKind.RESERVED:
        report_idle_reservations(now=notice.received_at)
        return notice
    return _payments_of(notice.payment_id).first() or Notice.objects.get(pk=notice.pk)


def forget_stale_notices(*, now: datetime) -> None:
    """Delete the notices that waited in vain, which were about the shop's other goods."""
    Notice.objects.filter(is_waiting=True, received_at__lt=now - KEEP_WAITING).delete()


def report_idle_reservations(*, now: datetime) -> None:
    """Tell an operator of money that is still reserved for an order that no longer awaits it."""
    ended = Order.objects.filter(pk=OuterRef("order_id")).exclude(status=Status.PENDING)
    reserved = Notice.objects.filter(kind=NoticeKind.RESERVED, received_at__lte=now)
    for notice in reserved.filter(Exists(ended)):
        with transaction.atomic():
            if not _payments_of(notice.payment_id).exists():
                reason = "This money is reserved for an order that no longer awaits it. Release it."
                keep_refused(_for_an_operator(notice, reason))
            notice.delete()


def _payments_of(payment_id: object) -> QuerySet[Payment]:
    """Select the payment with this ID that did not fail. A constraint allows at most one."""
    return Payment.objects.filter(~Q(state=State.FAILED), payment_id=payment_id)


def _other_currency(callback: Callback) -> Problem | None:
    """Refuse the shop's news of a payment if it is in another currency, since no rate is known."""
    if callback.provider or not callback.currency:
        return None
    for payment in _payments_of(callback.payment_id):
        if not same_currency(callback.currency, payment.currency):
            return invalid("currency", f"The payment is in {payment.currency}.")
    return None


def _apply(notice: Notice, sale_id: int | None) -> None:
    payments = _payments_of(notice.payment_id)
    with locked_sale(sale_id) if sale_id else bounded_transaction() as sale:
        if notice.kind in UNDER_WAY:
            _extend_while_processing(notice.order_id)
        else:
            payment = payments.select_for_update().get()
            if notice.kind == NoticeKind.TERMS:
                _take_terms(payment, notice)
            if payment.state != State.WAITING:
                _add_up(sale, payment)
            elif notice.kind != NoticeKind.TERMS:
                return  # Other news has sent the payment back to be judged.
        Notice.objects.filter(pk=notice.pk).update(is_waiting=False)
    if notice.kind == NoticeKind.TERMS:
        apply_payments(payments=payments)


def _extend_while_processing(order_id: int) -> None:
    by = timedelta(seconds=settings.SECKILL_PROCESSING_SECONDS)
    moved = move(EXTEND_ONCE, [order_id], by=by)
    outbox.announce("order.extended", [order.id for order in moved])


def _take_terms(payment: Payment, notice: Notice) -> None:
    """Take a better account of a payment, and have it judged again if it had looked wrong.

    An account is better if it is in the order's currency, or else if it explains the amount.
    """
    wanted = Order.objects.get(pk=payment.order_id).currency
    currency = notice.currency or payment.currency
    new = same_currency(currency, wanted), bool(notice.amount or notice.discount_amount)
    old = (
        same_currency(payment.currency, wanted),
        bool(payment.extra_amount or payment.discount_amount),
    )
    if new <= old:
        return
    news = Notice.objects.filter(payment_id=payment.payment_id).exclude(
        kind__in=(*UNDER_WAY, NoticeKind.TERMS)
    )
    is_refund_reported = news.filter(kind=NoticeKind.REFUND).exists()
    if payment.state == State.REFUNDED and payment.reason and not is_refund_reported:
        return  # An operator has dealt with it as it was.
    if not same_currency(currency, payment.currency):
        _keep_as_rate(payment)
    terms = {"extra_amount": notice.amount, "discount_amount": notice.discount_amount}
    terms |= {"amount": notice.whole_amount or payment.amount, "currency": currency}
    if payment.reason in (Reason.WRONG_AMOUNT, Reason.WRONG_CURRENCY):
        afresh = {
            "reason": "",
            "refunded_amount": 0,
            "refunded_extra_amount": 0,
            "refunded_at": None,
        }
        transitions.move(transitions.JUDGE_AGAIN, payment, **terms, **afresh)
        news.update(is_waiting=True)
    else:
        transitions.amend(payment, **terms)


def _keep_as_rate(payment: Payment) -> None:
    """A refund may come in the currency that the payment is about to lose."""
    rate = Notice(kind=NoticeKind.TERMS, payment_id=payment.payment_id, order_id=payment.order_id)
    rate.amount, rate.whole_amount, rate.currency = 0, payment.amount, payment.currency
    rate.received_at, rate.is_waiting = payment.received_at, False
    Notice.objects.bulk_create([rate], ignore_conflicts=True)


def _add_up(sale: Sale | None, payment: Payment) -> None:
    refunds.take_stock(sale, payment, {})
    notices = refunds.notices_of(payment)
    for notice in notices:
        if notice.currency and not same_currency(notice.currency, payment.currency):
            reason = f"This is not counted, since no rate to {payment.currency} is known."
            refused = _for_an_operator(notice, reason)
            if worth(notice, payment, notices) is None:
                keep_refused(refused)
            else:  # Later news has made it usable.
                RefusedCallback.objects.filter(digest=refused.digest).delete()


def _for_an_operator(notice: Notice, reason: str) -> Refused:
    names = ("kind", "payment_id", "order_id", "refund_id", "amount", "currency")
    lines = (f"{name}: {getattr(notice, name)}" for name in names if getattr(notice, name))
    return Refused("", reason, "\n".join(lines).encode())


HANDLERS = [NoticeHandler(record_notice, apply_notice)]
