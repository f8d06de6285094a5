"""Stores an order's address, and tells the shop of each change.

The order's row is locked, so a change comes wholly before the order's payment or wholly after it.
A repeat changes nothing and is no error.
"""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext, gettext_lazy

from inventory.common.errors import Code, Problem
from inventory.locks import bounded_transaction
from inventory.models import ERASED
from orders import lifecycle, outbox
from orders.models import Order, Status
from seckill.console.history import log_action
from seckill.features.addresses.cleaning import clean_address

_TO_BE_SHIPPED = (Status.PENDING, Status.PAID)


def takes_address(order: Order) -> bool:
    """An erased buyer's order takes none, since no later erasure would find it."""
    is_wanted = order.needs_address or order.address is not None
    return is_wanted and order.status in _TO_BE_SHIPPED and not order.buyer.startswith(ERASED)


def set_address(*, order: Order, parts: dict[str, Any], actor: str = "") -> bool:
    """Once the order is paid, its buyer can still give a missing address, but can change none."""
    address = clean_address(parts)
    with bounded_transaction():
        order.refresh_from_db(from_queryset=Order.objects.select_for_update(no_key=True))
        if address == order.address:
            return False
        if not takes_address(order):
            lifecycle.require(order, *_TO_BE_SHIPPED)
            raise Problem(Code.INVALID_TRANSITION, gettext("This order takes no address."))
        if order.address and order.status == Status.PAID and not actor:
            detail = gettext("The order is paid, so only the shop can change its address.")
            raise Problem(Code.INVALID_TRANSITION, detail)
        Order.objects.filter(pk=order.pk).update(address=address)
        outbox.announce("order.address_changed", [order.pk], {"actor": actor} if actor else {})
    return True


@transaction.atomic
def correct_address(user: Any, order: Order, **parts: Any) -> bool:
    """Support gives no reason, since one would often repeat the address in the History."""
    if changed := set_address(order=order, parts=parts, actor=user.get_username()):
        log_action(user, order, gettext_lazy("Changed the address."))
    return changed
