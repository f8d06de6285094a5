"""Carries out an operator's action on an order, and records it in the History.

The API and the admin both call these functions. A repeated action on an order changes nothing and
writes no entry, so each function for an order returns whether it changed the order.
"""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from inventory.common.features import collect
from orders import actions
from orders.models import Order
from seckill.console.history import log_action


def cancel(user: Any, order: Order, *, reason: str) -> bool:
    for prepare in collect("closing", "BEFORE_CANCELLING"):
        prepare(order=order)
    with transaction.atomic():
        if changed := actions.cancel_order(order=order, why=why_of(user, reason)):
            log_action(user, order, _("Cancelled: %(reason)s"), reason=reason)
    return changed


@transaction.atomic
def extend(user: Any, order: Order, *, pay_by: datetime, reason: str) -> bool:
    earlier = order.pay_by
    if changed := actions.extend_order(order=order, pay_by=pay_by, why=why_of(user, reason)):
        text = _("Extended from %(old)s to %(new)s: %(reason)s")
        log_action(user, order, text, old=earlier, new=pay_by, reason=reason)
    return changed


def why_of(user: Any, reason: str) -> dict[str, str]:
    return {"actor": user.get_username(), "reason": reason}
