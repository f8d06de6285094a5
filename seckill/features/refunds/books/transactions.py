"""This module chooses the payments that have rows in a period, and makes those rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, When
from django.db.models.functions import Collate

from inventory.common.money import format_amount, iso_code
from orders.models import Notice, Order, Payment
from seckill.features.refunds.books.movements import movements

KINDS = ("payment", "refund", "dispute")
# The books give this name to the shop's own callback, so that a filter can ask for it.
SHOP = "shop"


class Transaction(NamedTuple):
    kind: str
    occurred_at: datetime
    provider: str
    payment_id: str
    id: str | None
    order_id: str | None
    amount: str
    currency: str


class Period(NamedTuple):
    since: datetime | None
    until: datetime | None  # This moment belongs to the next period.

    def has(self, at: datetime) -> bool:
        return (self.since or at) <= at and (self.until is None or at < self.until)

    def of(self, field: str) -> Q:
        bounds = {f"{field}__gte": self.since, f"{field}__lt": self.until}
        return Q(**{lookup: bound for lookup, bound in bounds.items() if bound})


def _dated(rows: QuerySet[Any], by_sender: str) -> QuerySet[Any]:
    """The sender's time counts, unless it cannot be true, as a year of 1 or 1970 cannot."""
    received = F("received_at")
    is_likely = Q(**{f"{by_sender}__range": (received - timedelta(days=366), received)})
    return rows.annotate(at=Case(When(is_likely, then=by_sender), default=received))


def all_payments() -> QuerySet[Payment]:
    """Money that paid no order has moved all the same, so only failed payments are left out."""
    payments = _dated(Payment.objects.filter(~Q(state=Payment.State.FAILED)), "paid_at")
    return payments.annotate(has_order=Exists(Order.objects.filter(pk=OuterRef("order_id"))))


def with_news_in(payments: QuerySet[Payment], period: Period) -> QuerySet[Payment]:
    if not any(period):
        return payments
    news = _dated(Notice.objects.all(), "occurred_at").filter(period.of("at"))
    # The notices' index is used only under their own collation.
    has_news = Exists(news.filter(payment_id=Collate(OuterRef("payment_id"), "default")))
    # The refunds of earlier releases have no notice, and only one of the payment's own times.
    return payments.filter(
        period.of("at") | has_news | period.of("refunded_at") | period.of("received_at")
    )


def transactions(payments: Sequence[Payment], period: Period) -> Iterator[Transaction]:
    """Yield the rows of each of these payments together, the oldest of them first."""
    notices = Notice.objects.filter(payment_id__any=[each.payment_id for each in payments])
    by_payment = defaultdict(list)
    for notice in _dated(notices, "occurred_at").order_by("pk"):
        by_payment[notice.payment_id].append(notice)
    for payment in payments:
        rows = _rows_of(payment, by_payment[payment.payment_id])
        yield from (row for row in rows if period.has(row.occurred_at))


def _rows_of(payment: Any, notices: list[Notice]) -> list[Transaction]:
    later = [
        (kind, each.at, each.name or None, 0 - each.amount)
        for kind, its_movements in movements(payment, notices).items()
        for each in its_movements
    ]
    paid = "payment", payment.at, payment.payment_id, payment.amount
    return [
        Transaction(
            kind=kind,
            occurred_at=at,
            provider=payment.provider or SHOP,
            payment_id=payment.payment_id,
            id=name,
            order_id=str(payment.order_id) if payment.has_order else None,
            amount=format_amount(amount, payment.currency),
            currency=iso_code(payment.currency),
        )
        for kind, at, name, amount in [paid, *sorted(later, key=lambda row: row[1])]
    ]
