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

from inventory.common.features import collect
from inventory.common.money import with_currency
from inventory.models import StockMovement
from orders.models import Order, Payment, Status
from seckill.console.history import actor_of, describe


class Moment(NamedTuple):
    at: datetime
    text: Any
    detail: Any = ""
    url: str = ""


def timeline(order: Order, user: Any) -> list[Moment]:
    """Lists the moments, oldest first, without payments or webhooks that the user may not see."""
    moments = [*_own(order), *_in_ledger(order, user), *_by_operators(order)]
    if user.has_perm("orders.view_payment"):
        moments += _payments(order)
    for more in collect("admin", "TIMELINE"):
        moments += more(order, user)
    return sorted(moments, key=lambda moment: moment.at)


def _own(order: Order) -> Iterator[Moment]:
    yield Moment(order.created_at, _("Placed"), with_currency(order.amount, order.currency))
    if order.paid_at:
        yield Moment(max(order.paid_at, order.created_at), _("Paid"))
    if order.status == Status.PENDING:
        yield Moment(order.pay_by, _("Due to be paid"))


def _in_ledger(order: Order, user: Any) -> Iterator[Moment]:
    may_open = user.has_perm("inventory.view_stockmovement")
    for movement in StockMovement.objects.filter(sale=order.sale_id, order_id=order.pk):
        units = _("Units put on sale: %d") % movement.units
        url = url_of(movement) if may_open else ""
        yield Moment(movement.created_at, str(movement.get_kind_display()), units, url)


def _by_operators(order: Order) -> Iterator[Moment]:
    kind = ContentType.objects.get_for_model(Order)
    for entry in LogEntry.objects.filter(content_type=kind, object_id=str(order.pk)):
        yield Moment(entry.action_time, " ".join(describe(entry)), actor_of(entry))


def _payments(order: Order) -> Iterator[Moment]:
    for payment in Payment.objects.filter(order_id=order.pk):
        facts = [with_currency(payment.amount, payment.currency), payment.get_state_display()]
        facts += [payment.get_reason_display(), payment.get_obstacle_display()]
        detail = " · ".join(map(str, filter(None, facts)))
        yield Moment(payment.received_at, _("Payment %s") % payment, detail, url_of(payment))
        if payment.refunded_at:
            yield Moment(
                payment.refunded_at, _("Payment %s refunded") % payment, "", url_of(payment)
            )


def url_of(row: Any) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
