"""The block list names the buyers who may buy in no sale.

Each web process keeps a copy of the list in memory, so a purchase needs no query to check it.
"""

from django.db.models import Count, Sum
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.models import Block

MAX_BLOCKS = 100_000


def block_buyer(*, buyer: str, reason: str = "") -> Block:
    """Blocking twice is harmless, and keeps the first reason."""
    if Block.objects.exclude(buyer=buyer).count() >= MAX_BLOCKS:
        raise Problem(Code.INVALID_REQUEST, _("At most %d buyers can be blocked.") % MAX_BLOCKS)
    return Block.objects.get_or_create(buyer=buyer, defaults={"reason": reason})[0]


def version_of_blocks() -> object:
    """Return a value that changes whenever the list does, which works because IDs only grow."""
    return Block.objects.aggregate(Count("pk"), Sum("pk"))


def blocked_buyers() -> frozenset[str]:
    return frozenset(Block.objects.values_list("buyer", flat=True))
