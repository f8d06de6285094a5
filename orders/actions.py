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
from orders.models import Checkout, Order, Payment, Status
from orders.models.checkouts import CLOCK_MARGIN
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
        was_unpaid = order.status == Status.PENDING
        if was_unpaid and order.payment_processing and not why:
            raise being_processed()  # An operator may know that this money will not come.
        changed = lifecycle.cancel(sale, order.pk, why or {})
        if was_unpaid:
            require_no_waiting_payment(order)
        if changed and (shipping := payments.filter(state=State.APPLIED, amount__gt=0).first()):
            owe(shipping, Payment.Reason.LATE)
        if was_unpaid and not changed:
            raise still_payable(order)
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


def require_no_waiting_payment(order: Order) -> None:
    """Call this after releasing an order. A payment is recorded before it ends its checkout."""
    if Payment.objects.filter(order_id=order.pk, state=State.WAITING).exists():
        raise SaleBusy


def require_address(order: Order) -> None:
    """Call this before offering a way to pay. Money that comes all the same is never refused."""
    if order.needs_address and not order.address:
        raise Problem(Code.ADDRESS_REQUIRED)


def being_processed() -> Problem:
    return Problem(Code.INVALID_TRANSITION, _("A payment for this order is under way."))


def still_payable(order: Order) -> Problem:
    """Say why the order's checkouts have not ended, although their providers were asked."""
    checkouts = list(order.checkout_set.unended())
    states = {checkout.state for checkout in checkouts}
    if Checkout.State.PROCESSING in states:
        return being_processed()
    if states != {Checkout.State.LAPSING} or any(checkout.error for checkout in checkouts):
        detail = _(
            "Nothing has changed, since the order's checkout could not be closed. Try again."
        )
        return Problem(Code.UNAVAILABLE, detail)
    lapse = max(checkout.expires_at for checkout in checkouts) + CLOCK_MARGIN
    seconds = max(0, int((lapse - database_now()).total_seconds())) + 1
    detail = _(
        "A link to pay this order works for %d s more, and cannot be closed. Try again then."
    )
    return Problem(Code.CHECKOUT_STILL_OPEN, detail % seconds, retry_after_s=seconds)
