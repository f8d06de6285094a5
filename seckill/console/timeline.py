"""Tells an order's whole story, from every table that has a part of it.

Each source gives its own moments, and they are sorted by time only at the end.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from inventory.common.money import with_currency
from inventory.models import StockMovement
from orders.events import outbox
from orders.models import EVENT_ORDER, Checkout, Dispute, Event, Notice, Order, Payment, Status
from orders.payments.notices import UNDER_WAY
from orders.payments.providers import BY_NAME
from seckill.console.history import actor_of, describe

_NEWS: dict[str, Any] = {
    Notice.Kind.REFUND: _("Refund reported"),
    Notice.Kind.RECORDED: _("Refund recorded"),
    Notice.Kind.REFUND_FAILED: _("A refund failed"),
    Notice.Kind.DISPUTED: Dispute.OPEN.label,
    Notice.Kind.WON: Dispute.WON.label,
    Notice.Kind.LOST: Dispute.LOST.label,
}


class Moment(NamedTuple):
    at: datetime
    text: Any
    detail: Any = ""
    url: str = ""


def timeline(order: Order, user: Any) -> list[Moment]:
    """Lists the moments, oldest first, without payments or webhooks that the user may not see."""
    moments = [*_own(order), *_checkouts(order), *_in_ledger(order, user), *_by_operators(order)]
    if user.has_perm("orders.view_payment"):
        moments += _payments(order)
    if user.has_perm("orders.view_event"):
        moments += _webhooks(order)
    return sorted(moments, key=lambda moment: moment.at)


def _own(order: Order) -> Iterator[Moment]:
    yield Moment(order.created_at, _("Placed"), with_currency(order.amount, order.currency))
    if order.paid_at:
        yield Moment(max(order.paid_at, order.created_at), _("Paid"))
    if order.status == Status.PENDING:
        yield Moment(order.pay_by, _("Due to be paid"))
    if order.was_processing:
        for notice in Notice.objects.filter(kind__in=UNDER_WAY, order_id=order.pk):
            yield Moment(notice.received_at, _("Extended, since its payment was being processed"))


def _checkouts(order: Order) -> Iterator[Moment]:
    for checkout in order.checkout_set.all():
        label = BY_NAME[checkout.provider].label
        if checkout.provider:
            yield Moment(checkout.created_at, _("Checkout opened"), f"{label} · {checkout.name}")
        if checkout.asked_at and (checkout.error or checkout.state != Checkout.State.OPEN):
            facts = filter(None, [label, checkout.get_state_display(), checkout.error])
            yield Moment(checkout.asked_at, _("Checkout asked about"), " · ".join(map(str, facts)))


def _in_ledger(order: Order, user: Any) -> Iterator[Moment]:
    may_open = user.has_perm("inventory.view_stockmovement")
    for movement in StockMovement.objects.filter(sale=order.sale_id, order_id=order.pk):
        units = _("Units put on sale: %d") % movement.units
        url = _url(movement) if may_open else ""
        yield Moment(movement.created_at, str(movement.get_kind_display()), units, url)


def _by_operators(order: Order) -> Iterator[Moment]:
    kind = ContentType.objects.get_for_model(Order)
    for entry in LogEntry.objects.filter(content_type=kind, object_id=str(order.pk)):
        yield Moment(entry.action_time, " ".join(describe(entry)), actor_of(entry))


def _payments(order: Order) -> Iterator[Moment]:
    for payment in Payment.objects.filter(order_id=order.pk):
        facts = [with_currency(payment.amount, payment.currency), payment.get_state_display()]
        detail = " · ".join(map(str, filter(None, [*facts, payment.get_reason_display()])))
        yield Moment(payment.received_at, _("Payment %s") % payment, detail, _url(payment))
        for notice in Notice.objects.filter(kind__in=_NEWS, payment_id=payment.payment_id):
            currency = notice.currency or payment.currency
            amount = with_currency(notice.amount, currency) if notice.amount else ""
            yield Moment(notice.received_at, _NEWS[notice.kind], amount, _url(payment))
        if payment.refunded_at:
            yield Moment(payment.refunded_at, _("Payment %s refunded") % payment, "", _url(payment))


def _webhooks(order: Order) -> Iterator[Moment]:
    outbox.unpack()
    for event in Event.objects.alias(order_id=EVENT_ORDER).filter(order_id=order.pk).order_by("pk"):
        at = outbox.time_of(event)
        yield Moment(at, _("Webhook %s") % event.type, str(event.get_state_display()), _url(event))


def _url(row: Any) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
