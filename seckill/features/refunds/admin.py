"""In the admin, an operator records a payment or a refund, and sees them in an order's timeline."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.db import transaction
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from inventory.idempotency import fingerprint
from orders.models import OWED, Dispute, Notice, NoticeKind, Order, Payment, Status
from seckill.console.base import form_key, report_counts
from seckill.console.history import log_action
from seckill.console.order_admin import Act
from seckill.console.refusals import REFUSALS, in_plain_words
from seckill.console.timeline import Moment, url_of
from seckill.features.refunds import support
from seckill.features.refunds.books import export
from seckill.features.refunds.by_operators import UNPAID, mark_refunded
from seckill.features.refunds.forms import (
    REFUND_NEWS,
    PaymentForm,
    RefundForm,
    SettlementForm,
    news_of,
)
from seckill.features.refunds.notices import UNDER_WAY
from seckill.operating import used_keys

_NEWS: dict[str, Any] = {
    **REFUND_NEWS,
    NoticeKind.DISPUTED: Dispute.OPEN.label,
    NoticeKind.WON: Dispute.WON.label,
    NoticeKind.LOST: Dispute.LOST.label,
}


@admin.action(description=_("Mark as refunded"))
def refunded(model_admin: Any, request: HttpRequest, queryset: Any) -> None:
    selected, marked = queryset.count(), 0
    # A payment may be owed again by the time that the same page is sent a second time.
    keys = {payment: form_key(request, payment.pk) for payment in queryset.filter(OWED)}
    due = [payment for payment, key in keys.items() if not used_keys.is_used(key)]
    for payment in due:
        try:
            with transaction.atomic():
                log_action(request.user, mark_refunded(payment=payment), _("Marked as refunded."))
                used_keys.keep(keys[payment], fingerprint(payment.pk))
            marked += 1
        except REFUSALS as refusal:
            left = _("Still to be marked: %d") % (len(due) - marked)
            messages.error(request, f"{in_plain_words(refusal)} {left}")
            break
    if repeated := len(keys) - len(due):
        text = _("Skipped, because this page has marked them before: %d")
        messages.warning(request, text % repeated)
    report_counts(
        request,
        done=(_("Marked as refunded: %d"), marked),
        skipped=(_("Skipped, because no refund is due: %d"), selected - len(keys)),
    )


def _may_be_paid(order: Order) -> bool:
    return order.status in UNPAID and order.amount > 0


def _may_be_refunded(order: Order) -> bool:
    """What is owed comes first, so that nobody refunds the good payment in its place."""
    has_units = order.status in (Status.PAID, Status.REFUNDED) and not order.restocked
    return has_units and not order.refund_due


def _is_owed(order: Order) -> bool:
    return order.refund_due


def _notices(order: Order, user: Any) -> Iterator[Moment]:
    if order.was_processing:
        for notice in Notice.objects.filter(kind__in=UNDER_WAY, order_id=order.pk):
            yield Moment(notice.received_at, _("Extended, since its payment was being processed"))
    if not user.has_perm("orders.view_payment"):
        return
    for payment in Payment.objects.filter(order_id=order.pk):
        for moment in news_of(payment, _NEWS):
            yield moment._replace(url=url_of(payment))


ORDER_BUTTONS = [
    Act("pay", _("Record a payment"), PaymentForm, support.pay, _may_be_paid),
    Act("refund", _("Record a refund"), RefundForm, support.refund, _may_be_refunded),
    Act("settle", _("Settle the refund due"), SettlementForm, support.settle, _is_owed, "refund"),
]
PAYMENT_ACTIONS = [(refunded, ["orders.change_payment"])]
PAYMENT_PAGES = [export.PAGE]
TIMELINE = [_notices]
