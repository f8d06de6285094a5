"""An operator's payment or refund goes into the History. The API and the admin both call these."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from orders.models import Order, Status
from seckill.console.history import log_action
from seckill.console.support import why_of
from seckill.features.refunds import by_operators


@transaction.atomic
def pay(user: Any, order: Order, *, payment_id: str, reason: str) -> bool:
    why = why_of(user, reason)
    if changed := by_operators.pay_order(order=order, payment_id=payment_id, why=why):
        text = _("Paid by %(payment)s: %(reason)s")
        log_action(user, order, text, payment=payment_id, reason=reason)
    return changed


@transaction.atomic
def refund(user: Any, order: Order, *, restock: bool, reason: str, **part: Any) -> bool:
    why = why_of(user, reason)
    if changed := by_operators.refund_order(order=order, restock=restock, why=why, **part):
        text = _("Refunded, units returned: %(reason)s") if restock else _("Refunded: %(reason)s")
        if order.status == Status.PAID:
            text = _("Refunded in part: %(reason)s")
        log_action(user, order, text, reason=reason)
    return changed
