"""What an operator does to an order or a buyer, by API or admin, with its entry in the History."""

from datetime import datetime
from typing import Any

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from inventory.models import Block
from orders import actions
from orders.erasure import erase_buyer
from orders.models import Order
from seckill.console.history import forget_reasons, log_action, log_actions


@transaction.atomic
def cancel(user: Any, order: Order, *, reason: str) -> None:
    if actions.cancel_order(order=order, why=_why(user, reason)):
        log_action(user, order, _("Cancelled: %(reason)s"), reason=reason)


@transaction.atomic
def extend(user: Any, order: Order, *, pay_by: datetime, reason: str) -> None:
    earlier = order.pay_by
    if actions.extend_order(order=order, pay_by=pay_by, why=_why(user, reason)):
        text = _("Extended from %(old)s to %(new)s: %(reason)s")
        log_action(user, order, text, old=earlier, new=pay_by, reason=reason)


@transaction.atomic
def refund(user: Any, order: Order, *, restock: bool, reason: str) -> None:
    if actions.refund_order(order=order, restock=restock, why=_why(user, reason)):
        text = _("Refunded, units returned: %(reason)s") if restock else _("Refunded: %(reason)s")
        log_action(user, order, text, reason=reason)


@transaction.atomic
def erase(user: Any, *, buyer: str) -> int:
    """Returns the number of their orders. The reasons in the History go: they may name them."""
    order_ids = erase_buyer(buyer=buyer)
    kinds = ContentType.objects.get_for_models(Block, Order)
    LogEntry.objects.filter(content_type=kinds[Block], object_repr=buyer[:200]).update(
        object_repr=""
    )
    forget_reasons(
        LogEntry.objects.filter(content_type=kinds[Order], object_id__in=map(str, order_ids))
    )
    log_actions(user, [Order(pk=pk) for pk in order_ids], _("Its buyer was erased."))
    return len(order_ids)


def _why(user: Any, reason: str) -> dict[str, str]:
    return {"actor": user.get_username(), "reason": reason}
