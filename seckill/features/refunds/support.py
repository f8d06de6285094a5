"""An operator's payment or refund goes into the History. The API and the admin both call these."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from orders.models import Order, Payment, Status
from seckill.console.history import log_action
from seckill.console.support import why_of
from seckill.features.refunds import by_operators


@transaction.atomic
def pay(user: Any, order: Order, *, payment_id: str, reason: str) -> bool:
    why = why_of(user, reason)
    if changed := by_operators.pay_order(order=order, payment_id=payment_id, why=why):
        text = _("Paid by %(payment)s: %(reason)s")
        if order.status != Status.PAID:
            text = _("Payment %(payment)s recorded as owed back: %(reason)s")
        log_action(user, order, text, payment=payment_id, reason=reason)
    return changed


@transaction.atomic
def refund(user: Any, order: Order, *, reason: str, **asked: Any) -> bool:
    plan = by_operators.refund_order(order=order, why=why_of(user, reason), **asked)
    if plan.is_empty:
        return False
    if not (plan.amount or plan.units):
        text = _("Units returned: %(reason)s")
    elif order.status == Status.PAID:
        text = _("Refunded in part: %(reason)s")
    elif plan.returning:
        text = _("Refunded, units returned: %(reason)s")
    else:
        text = _("Refunded: %(reason)s")
    log_action(user, order, text, reason=reason)
    return True


@transaction.atomic
def settle(user: Any, order: Order, *, payment: Payment, reason: str) -> bool:
    """Record the refund of what is owed of one of the order's payments."""
    by_operators.mark_refunded(payment=payment, why=why_of(user, reason))
    log_action(user, payment, _("Marked as refunded."))
    text = _("Refunded what was owed of %(payment)s: %(reason)s")
    log_action(user, order, text, payment=payment.payment_id, reason=reason)
    return True
