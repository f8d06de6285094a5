"""These are the admin's forms that record a payment, a refund, or the refund of what is owed."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from inventory.common.money import with_currency
from inventory.models import MAX_NAME_LENGTH, MAX_QUANTITY
from orders.documents import refunded_units
from orders.models import OWED, Notice, NoticeKind, Payment, Status
from orders.payments.facts import FIELDS
from seckill.console.order_forms import ConfirmedForm, ReasonForm
from seckill.console.timeline import Moment
from seckill.features.refunds.by_operators import why_not_paid
from seckill.features.refunds.plans import has_refunds, paying, plan_refund
from seckill.features.refunds.refunds import notices_of
from seckill.features.refunds.tally import tally

REFUND_NEWS: dict[str, Any] = {
    NoticeKind.REFUND: _("Refund reported"),
    NoticeKind.RECORDED: _("Refund recorded"),
    NoticeKind.REFUND_FAILED: _("A refund failed"),
}
_STATUS = _("The order's status afterwards: %s.")
_NO_MONEY_MOVES = _("Seckill moves no money. Give it back at your payment provider first.")


class PaymentForm(ReasonForm):
    payment_id = forms.CharField(
        label=capfirst(_("payment ID")),
        max_length=MAX_NAME_LENGTH,
        help_text=_(
            "Such as a bank transfer's reference. The order's whole amount counts as paid."
        ),
    )

    def warning(self) -> str:
        return why_not_paid(self.cleaned_data["payment_id"])


class AmountField(forms.CharField):
    def clean(self, value: Any) -> Decimal | None:
        return FIELDS["amount"](text) if (text := super().clean(value)) else None


class RefundForm(ConfirmedForm):
    quantity = forms.IntegerField(
        label=_("Quantity"),
        required=False,
        min_value=0,
        max_value=MAX_QUANTITY,
        help_text=_("Leave this and the amount empty to refund all that is left."),
    )
    amount = AmountField(
        label=capfirst(_("amount")),
        required=False,
        help_text=_("If it is empty, it is the price of those units."),
    )
    extra_amount = AmountField(
        label=capfirst(_("shipping and tax")),
        required=False,
        help_text=_("The part of this refund that is not for the goods."),
    )
    restock = forms.BooleanField(
        label=_("Return the units"),
        required=False,
        help_text=_("After an earlier refund, this alone returns its units, and records no money."),
    )

    def clean(self) -> None:
        asked = self.cleaned_data
        is_blank = all(asked.get(name) is None for name in ("quantity", "amount"))
        if is_blank and asked.get("restock") and has_refunds(self.order):
            asked["quantity"] = 0

    def facts(self) -> Iterator[Any]:
        order, payment = self.order, paying(self.order)
        if payment:
            yield _("Payment %(payment)s paid %(paid)s. Refunded so far: %(refunded)s.") % {
                "payment": payment,
                "paid": _money(payment, payment.amount, payment.extra_amount),
                "refunded": _money(payment, payment.refunded_amount, payment.refunded_extra_amount),
            }
        yield _("Units refunded: %(refunded)d. Back on sale: %(returned)d.") % {
            "refunded": refunded_units(order),
            "returned": order.quantity if order.restocked else order.returned_quantity,
        }
        yield _NO_MONEY_MOVES

    def earlier(self) -> list[Moment]:
        payment = paying(self.order)
        return list(news_of(payment, REFUND_NEWS)) if payment else []

    def consequences(self) -> Iterator[Any]:
        asked = {name: value for name, value in self.cleaned_data.items() if name != "reason"}
        order, plan = self.order, plan_refund(self.order, **asked)
        if plan.is_empty:
            return
        units, paid_units = plan.units, order.quantity - refunded_units(order)
        if (payment := plan.payment) and plan.amount:
            recorded = tally(payment, notices_of(payment)).money.recorded
            total = max(payment.refunded_amount, recorded + plan.amount)
            units = paid_units if total == payment.amount else units
            yield _refund_of(payment, _money(payment, plan.amount, plan.extra_amount))
            if payment.refunded_amount > recorded:
                yield _("A refund that the provider has reported counts only once.")
            yield _("Refunded in all: %s.") % _money(payment, total)
        else:
            yield _("No money is recorded as refunded.")
        yield _("Units that newly count as refunded: %d.") % units
        yield _("Units that go back on sale: %d.") % plan.returning
        yield _STATUS % (Status.REFUNDED if units == paid_units else Status.PAID).label


class OwedPaymentField(forms.ModelChoiceField):
    def label_from_instance(self, payment: Any) -> str:
        cause = payment.get_reason_display() or Payment.Reason.REFUND_FAILED.label
        return f"{payment} · {_money(payment, payment.owed_amount)} · {cause}"


class SettlementForm(ConfirmedForm):
    payment = OwedPaymentField(
        Payment.objects.none(),
        label=_("Owed back"),
        widget=forms.RadioSelect,
        error_messages={"invalid_choice": _("No refund is due for this payment.")},
    )
    field_order = ["payment"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any = self.fields["payment"]
        its = Payment.objects.filter(order_id=self.order.pk).order_by("pk")
        field.queryset = owed = its.filter(OWED)
        field.initial = owed[0] if len(owed) == 1 else None

    def facts(self) -> Iterator[Any]:
        yield _NO_MONEY_MOVES

    def earlier(self) -> list[Moment]:
        owed = Payment.objects.filter(OWED, order_id=self.order.pk).order_by("pk")
        return [moment for payment in owed for moment in news_of(payment, REFUND_NEWS)]

    def consequences(self) -> Iterator[Any]:
        payment = Payment.objects.get(pk=self.cleaned_data["payment"].pk)
        if not payment.is_owed:
            return
        yield _refund_of(payment, _money(payment, payment.owed_amount))
        is_whole = payment.refunded_amount + payment.owed_amount == payment.amount
        if payment.state == Payment.State.APPLIED and is_whole:
            yield _STATUS % Status.REFUNDED.label
        else:
            yield _("The order and its other payments stay as they are.")


def news_of(payment: Payment, words: dict[str, Any]) -> Iterator[Moment]:
    """Tell those of a payment's notices whose kind has words."""
    for notice in notices_of(payment):
        if notice.kind in words:
            yield Moment(notice.received_at, words[notice.kind], _amount_of(notice, payment))


def _amount_of(notice: Notice, payment: Payment) -> str:
    if not notice.amount:
        return ""
    return _money(notice if notice.currency else payment, notice.amount, notice.extra_amount)


def _refund_of(payment: Payment, money: str) -> str:
    text = _("%(money)s of payment %(payment)s is recorded as refunded.")
    return text % {"money": money, "payment": payment}


def _money(of: Payment | Notice, amount: Decimal, extra: Decimal | None = None) -> str:
    whole = with_currency(amount, of.currency)
    if not extra:
        return whole
    text = _("%(whole)s (with %(extra)s of shipping and tax)")
    return text % {"whole": whole, "extra": with_currency(extra, of.currency)}
