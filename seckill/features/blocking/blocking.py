"""Blocks buyers and cancels their unpaid orders, for the admin and for the API.

Both can show what would happen. Whatever could not be done is in the result, and a repeat is safe.
"""

import itertools
import re
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from inventory.common.errors import Code, Problem
from inventory.models import Block
from orders.models import Entry, Order, Status
from seckill.console import support
from seckill.console.history import log_actions
from seckill.console.refusals import REFUSALS, in_plain_words

MAX_BLOCKS = 100_000
MAX_BUYERS = 1000
CANCEL_FOR_S = 30  # Each cancellation may wait for a provider, and a proxy waits only so long.
PERMISSIONS = ("inventory.add_block", "orders.cancel_order")
_BETWEEN_NAMES, _BETWEEN_WORDS = re.compile("[,;，；、]"), re.compile(r"[,;，；、\s]")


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


@dataclass
class Case:
    """A case is one buyer, as they were found and with what was done to them."""

    buyer: str
    was_blocked: bool = False
    is_known: bool = False  # A name without an order, an entry or a block may be misspelt.
    paid_orders: int = 0  # These stay as they are.
    unpaid_orders: list[str] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)
    not_cancelled: dict[str, str] = field(default_factory=dict)  # Each order has its cause.


def names_in(text: str) -> list[str]:
    """Reads a typed list. A name may have a comma or a space, so a known one is never parted."""
    lines = {line.strip() for line in text.split("\n")} - {""}
    words = {line: _BETWEEN_WORDS.split(line) for line in lines}
    known = _known({*lines, *itertools.chain(*words.values())})
    names: set[str] = set()
    for line in lines:
        if line in known or "\t" in line:  # A row of a spreadsheet has more than names in it.
            names.add(line)
        elif known.issuperset(filter(None, words[line])):
            names.update(words[line])
        else:
            names.update(each.strip() for each in _BETWEEN_NAMES.split(line))
    return sorted(names - {""})


def _known(names: set[str]) -> set[str]:
    tables: list[Any] = [Block.objects, Entry.objects, Order.objects]
    found = (each.filter(buyer__any=names).values_list("buyer", flat=True) for each in tables)
    return set(itertools.chain(*found))


def look_up(buyers: Iterable[str]) -> list[Case]:
    cases = {buyer: Case(buyer) for buyer in sorted(buyers)}
    if not 0 < len(cases) <= MAX_BUYERS:
        raise ValidationError({"buyers": _("Give from 1 to %d buyers.") % MAX_BUYERS})
    require_room_for(cases)
    for buyer in Block.objects.filter(buyer__in=cases).values_list("buyer", flat=True):
        cases[buyer].was_blocked = True
    for buyer in _known(set(cases)):
        cases[buyer].is_known = True
    orders = Order.objects.filter(buyer__in=cases)
    for buyer, pk, status in orders.values_list("buyer", "pk", "status"):
        cases[buyer].paid_orders += status == Status.PAID
        if status == Status.PENDING:
            cases[buyer].unpaid_orders.append(str(pk))
    return list(cases.values())


def block_and_cancel(user: Any, buyers: Iterable[str], *, reason: str) -> list[Case]:
    cases = {case.buyer: case for case in look_up(buyers)}
    with transaction.atomic():
        log_actions(user, block_buyers(buyers=cases, reason=reason), _("Blocked."))
    stop_at = time.monotonic() + CANCEL_FOR_S
    # Those with a checkout go last, so that a slow provider holds up no other.
    for order in Order.objects.filter(buyer__in=cases, status=Status.PENDING).order_by("checkouts"):
        case = cases[order.buyer]
        try:
            if time.monotonic() > stop_at:
                raise ValidationError(_("There was no time left for it. Do this again."))
            support.cancel(user, order, reason=reason)
            case.cancelled.append(str(order.pk))
        except REFUSALS as refusal:
            case.not_cancelled[str(order.pk)] = in_plain_words(refusal)
    return list(cases.values())
