"""The block list names the buyers who may buy in no sale.

Each web process keeps a copy of the list in memory, so a purchase needs no query to check it.
"""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Count, Sum
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.models import Block

MAX_BLOCKS = 100_000


def block_buyers(*, buyers: Collection[str], reason: str = "") -> list[Block]:
    """Block all of them or none, and return the new blocks. An earlier block keeps its reason."""
    require_room_for(buyers)
    found = (
        Block.objects.get_or_create(buyer=each, defaults={"reason": reason}) for each in buyers
    )
    with transaction.atomic():
        return [block for block, is_new in found if is_new]


def block_buyer(*, buyer: str, reason: str = "") -> Block:
    block_buyers(buyers=[buyer], reason=reason)
    return Block.objects.get(buyer=buyer)


def require_room_for(buyers: Collection[str]) -> None:
    if Block.objects.exclude(buyer__in=buyers).count() + len(buyers) > MAX_BLOCKS:
        raise Problem(Code.INVALID_REQUEST, _("At most %d buyers can be blocked.") % MAX_BLOCKS)


def version_of_blocks() -> object:
    """Return a value that changes whenever the list does, which works because IDs only grow."""
    return Block.objects.aggregate(Count("pk"), Sum("pk"))


def blocked_buyers() -> frozenset[str]:
    return frozenset(Block.objects.values_list("buyer", flat=True))
