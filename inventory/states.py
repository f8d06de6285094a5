"""A sale's `state` is never stored, because it changes with the clock.

The rule is written twice, in Python for one sale and in SQL for a list, and the two must agree.
"""

from collections import defaultdict
from datetime import datetime
from typing import Protocol

from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from inventory.models import DrawState, Sale, Sales
from inventory.slots import Slot, is_between, on_sale

PUBLIC_STATES = ("scheduled", "open", "sold_out", "paused", "ended")
STATES = (*PUBLIC_STATES, "draft")


class Schedule(Protocol):
    starts_at: datetime
    paused: bool
    slots: list[Slot]

    @property
    def closes_at(self) -> datetime: ...


def public_state(sale: Schedule, remaining: int, now: datetime) -> str:
    if now >= sale.closes_at:
        return "ended"
    if now < sale.starts_at or is_between(sale.slots, now):
        return "scheduled"
    if sale.paused:
        return "paused"
    return "open" if remaining > 0 else "sold_out"


def state_of(sale: Sale, left: int) -> str:
    """`left` includes the units that are withheld for later slots."""
    now = timezone.now()
    remaining = on_sale(sale.slots, sale.stock, left, now)
    return "draft" if sale.draft else public_state(sale, remaining, now)


def shown_state(sale: Sale, state: str) -> str:
    """People are never told that a raffle is "on sale", since only entries get its units."""
    if not sale.draw_at or state not in ("open", "sold_out"):
        return state
    if sale.draw_state == DrawState.DRAWN:
        return "drawn"
    return "entering" if sale.draw_state == DrawState.OPEN else "drawing"


def in_state(sales: Sales, state: str) -> Sales:
    now = timezone.now()
    running = sales.published().filter(closed_at=None, starts_at__lte=now, ends_at__gt=now)
    by_slots = defaultdict(list)  # Python judges the few sales that are within their slots' span.
    for sale in running.exclude(slots=[]).prefetch_related(None):
        by_slots[state_of(sale, sale.unsold)].append(sale.pk)
    found = Case(
        *(When(pk__in=pks, then=Value(its)) for its, pks in by_slots.items()),
        When(draft=True, then=Value("draft")),
        When(closes__lte=now, then=Value("ended")),
        When(starts_at__gt=now, then=Value("scheduled")),
        When(paused=True, then=Value("paused")),
        When(sold__lt=F("stock"), then=Value("open")),
        default=Value("sold_out"),
    )
    return sales.alias(closes=Coalesce("closed_at", "ends_at"), state=found).filter(state=state)
