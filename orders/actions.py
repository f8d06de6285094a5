"""A buyer or an operator can cancel an order, and an operator can extend one.

Requests get repeated, so a repeat changes nothing and is no error. Each action refreshes the order,
and returns whether this call changed it.
"""

from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.database import database_now
from inventory.locks import SaleBusy, locked_sale
from orders import lifecycle
from orders.lifecycle import Why
from orders.models import Order, Payment, Status
from orders.models.checkouts import BEING_PAID
from orders.payments.apply import apply_payments, owe

MAX_EXTENSION = timedelta(days=30)
State = Payment.State


def cancel_order(*, order: Order, why: Why | None = None) -> bool:
    """Cancel an order that awaits payment or was free. Any shipping paid for it is owed back.

    The caller has first had its checkouts closed: see seckill/features/checkouts/closing.py.
    """
    payments = Payment.objects.filter(order_id=order.pk)
    apply_payments(payments=payments)  # Money that has arrived keeps the order.
    with locked_sale(order.sale_id) as sale:
        order.refresh_from_db()
        if order.status == Status.PENDING and payments.filter(state=State.WAITING).exists():
            raise SaleBusy
        changed = lifecycle.cancel(sale, order.pk, why or {})
        if changed and (shipping := payments.filter(state=State.APPLIED, amount__gt=0).first()):
            owe(shipping, Payment.Reason.LATE)
        if order.status == Status.PENDING and not changed:
            raise _still_payable(order)
        lifecycle.require(order, Status.CANCELLED)
    return changed


def extend_order(*, order: Order, pay_by: datetime, why: Why) -> bool:
    with locked_sale(order.sale_id):
        order.refresh_from_db()
        if pay_by == order.pay_by and order.status != Status.FAILED:
            return False
        lifecycle.require(order, Status.PENDING)
        if not order.pay_by < pay_by <= database_now() + MAX_EXTENSION:
            message = _("It must be later than the present deadline, and within 30 days.")
            raise ValidationError({"pay_by": message})
        changed = lifecycle.extend(order.pk, pay_by, why)
        order.refresh_from_db()
    return changed


def _still_payable(order: Order) -> Problem:
    if order.checkout_set.filter(BEING_PAID).exists():
        return Problem(Code.INVALID_TRANSITION, _("A payment for this order is under way."))
    detail = _("The order is not cancelled, since its checkout could not be closed. Try again.")
    return Problem(Code.UNAVAILABLE, detail)
