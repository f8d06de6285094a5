"""In the admin, an operator records a payment or a refund, and sees them in an order's timeline."""

import uuid
from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from inventory.common.money import with_currency
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY
from orders.models import OWED, Dispute, Notice, NoticeKind, Order, Payment, Status
from orders.payments.facts import FIELDS
from seckill.console.base import report_counts
from seckill.console.history import log_action
from seckill.console.order_admin import Act, ReasonForm
from seckill.console.refusals import REFUSALS, in_plain_words
from seckill.console.timeline import Moment, url_of
from seckill.features.refunds import support
from seckill.features.refunds.by_operators import mark_refunded
from seckill.features.refunds.notices import UNDER_WAY

_NEWS: dict[str, Any] = {
    NoticeKind.REFUND: _("Refund reported"),
    NoticeKind.RECORDED: _("Refund recorded"),
    NoticeKind.REFUND_FAILED: _("A refund failed"),
    NoticeKind.DISPUTED: Dispute.OPEN.label,
    NoticeKind.WON: Dispute.WON.label,
    NoticeKind.LOST: Dispute.LOST.label,
}


class PaymentForm(ReasonForm):
    payment_id = forms.CharField(
        label=capfirst(_("payment ID")),
        max_length=MAX_NAME_LENGTH,
        help_text=_(
            "Such as a bank transfer's reference. The order's whole amount counts as paid."
        ),
    )


class RefundForm(ReasonForm):
    quantity = forms.IntegerField(
        label=_("Quantity"),
        required=False,
        min_value=0,
        max_value=MAX_QUANTITY,
        help_text=_("Leave this and the amount empty to refund all that is left."),
    )
    amount = forms.CharField(
        label=capfirst(_("amount")),
        required=False,
        help_text=_("If it is empty, it is the price of those units."),
    )
    # Each showing of the form has its own key, so a second click refunds nothing more.
    key = forms.CharField(
        required=False, max_length=32, initial=lambda: uuid.uuid4().hex, widget=forms.HiddenInput
    )
    restock = forms.BooleanField(
        label=_("Return the units"),
        required=False,
        help_text=_("Seckill moves no money. Give it back at your payment provider first."),
    )

    def clean_amount(self) -> Any:
        return FIELDS["amount"](text) if (text := self.cleaned_data["amount"]) else None


@admin.action(description=_("Mark as refunded"))
def refunded(model_admin: Any, request: HttpRequest, queryset: Any) -> None:
    selected, marked = queryset.count(), 0
    due = list(queryset.filter(OWED))
    for payment in due:
        try:
            log_action(request.user, mark_refunded(payment=payment), _("Marked as refunded."))
            marked += 1
        except REFUSALS as refusal:
            left = _("Still to be marked: %d") % (len(due) - marked)
            messages.error(request, f"{in_plain_words(refusal)} {left}")
            break
    report_counts(
        request,
        done=(_("Marked as refunded: %d"), marked),
        skipped=(_("Skipped, because no refund is due: %d"), selected - len(due)),
    )


def _may_be_paid(order: Order) -> bool:
    return order.status in (Status.PENDING, Status.EXPIRED)


def _may_be_refunded(order: Order) -> bool:
    return order.status in (Status.PAID, Status.REFUNDED) and not order.restocked


def _notices(order: Order, user: Any) -> Iterator[Moment]:
    if order.was_processing:
        for notice in Notice.objects.filter(kind__in=UNDER_WAY, order_id=order.pk):
            yield Moment(notice.received_at, _("Extended, since its payment was being processed"))
    if not user.has_perm("orders.view_payment"):
        return
    for payment in Payment.objects.filter(order_id=order.pk):
        for notice in Notice.objects.filter(kind__in=_NEWS, payment_id=payment.payment_id):
            currency = notice.currency or payment.currency
            amount = with_currency(notice.amount, currency) if notice.amount else ""
            yield Moment(notice.received_at, _NEWS[notice.kind], amount, url_of(payment))


ORDER_BUTTONS = [
    Act("pay", _("Record a payment"), PaymentForm, support.pay, _may_be_paid),
    Act("refund", _("Record a refund"), RefundForm, support.refund, _may_be_refunded),
]
PAYMENT_ACTIONS = [(refunded, ["orders.change_payment"])]
TIMELINE = [_notices]
