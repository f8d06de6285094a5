"""These are the things that a buyer or an operator can do to an order.

Requests get repeated, so a repeat changes nothing and is no error. Each action refreshes the order,
and returns whether this call changed it.
"""

from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.database import database_now
from inventory.locks import locked_sale
from orders import lifecycle
from orders.lifecycle import Why
from orders.models import Order, Payment, Status
from orders.payments import refunds

MAX_EXTENSION = timedelta(days=30)


def cancel_order(*, order: Order, why: Why | None = None) -> bool:
    """Cancel an order that awaits payment or was free. Any shipping paid for it is owed back."""
    with locked_sale(order.sale_id) as sale:
        changed = lifecycle.cancel(sale, order.pk, why or {})
        if changed and (shipping := _applied(order).filter(amount__gt=0).first()):
            refunds.owe(shipping, Payment.Reason.LATE)
        _require(order, Status.CANCELLED)
    return changed


def extend_order(*, order: Order, pay_by: datetime, why: Why) -> bool:
    with locked_sale(order.sale_id):
        order.refresh_from_db()
        if pay_by == order.pay_by and order.status != Status.FAILED:
            return False
        _require(order, Status.PENDING)
        if not order.pay_by < pay_by <= database_now() + MAX_EXTENSION:
            message = _("It must be later than the present deadline, and within 30 days.")
            raise ValidationError({"pay_by": message})
        changed = lifecycle.extend(order.pk, pay_by, why)
        order.refresh_from_db()
    return changed


def refund_order(*, order: Order, restock: bool, why: Why) -> bool:
    """Note that the shop gave the money back. The units can be returned now or later, once."""
    with locked_sale(order.sale_id) as sale:
        for payment in _applied(order):
            refunds.note_refunded(payment)
        changed = lifecycle.mark_refunded(sale, order.pk, why)
        changed |= restock and lifecycle.restock(sale, order.pk, why)
        _require(order, Status.REFUNDED)
    return changed


def _applied(order: Order) -> QuerySet[Payment]:
    return Payment.objects.filter(order_id=order.pk, state=Payment.State.APPLIED)


def _require(order: Order, status: Status) -> None:
    order.refresh_from_db()
    if order.status != status:
        detail = _("The order is %s.") % order.get_status_display().lower()
        raise Problem(Code.INVALID_TRANSITION, detail)
