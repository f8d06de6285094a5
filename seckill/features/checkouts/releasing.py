"""An operator can free the units of an order whose checkout cannot be closed.

The buyer may have paid, or may still pay. So the checkout is asked about as before, and any money
that turns up is a late payment.
"""

from typing import Any

from django.db.models.functions import Now
from django.utils.translation import gettext_lazy as _

from inventory.database import database_now
from inventory.locks import locked_sale
from orders import actions, lifecycle
from orders.models import Checkout, Order, Status
from seckill.console.history import log_action
from seckill.console.support import why_of
from seckill.features.checkouts import closing


def is_held(order: Order) -> bool:
    refusing = order.checkout_set.unended().exclude(state=Checkout.State.OPEN)
    return order.status == Status.PENDING and refusing.exists()


def release(user: Any, order: Order, *, reason: str) -> bool:
    """Expire the order if it is overdue, and else cancel it. Its provider is asked once more."""
    closing.close_before_cancelling(order=order)
    with locked_sale(order.sale_id) as sale:
        order.refresh_from_db(from_queryset=Order.objects.select_for_update(no_key=True))
        if order.status in (Status.EXPIRED, Status.CANCELLED):
            return False
        lifecycle.require(order, Status.PENDING)
        order.checkout_set.unended().update(released_at=Now())
        why, now = why_of(user, reason), database_now()
        if order.pay_by <= now:
            lifecycle.expire(sale, [order.pk], why, now=now)
        else:
            lifecycle.cancel(sale, order.pk, why)
        actions.require_no_waiting_payment(order)
        log_action(user, order, _("Released: %(reason)s"), reason=reason)
    order.refresh_from_db()
    return True
