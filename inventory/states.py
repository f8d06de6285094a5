"""A sale's `state` is never stored, because it changes with the clock.

The rule is written twice, in Python for one sale and in SQL for a list, and the two must agree.
"""

from datetime import datetime
from typing import Protocol

from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from inventory.models import Sale, Sales

PUBLIC_STATES = ("scheduled", "open", "sold_out", "paused", "ended")
STATES = (*PUBLIC_STATES, "draft")


class Schedule(Protocol):
    starts_at: datetime
    paused: bool

    @property
    def closes_at(self) -> datetime: ...


def public_state(sale: Schedule, remaining: int, now: datetime) -> str:
    if now >= sale.closes_at:
        return "ended"
    if now < sale.starts_at:
        return "scheduled"
    if sale.paused:
        return "paused"
    return "open" if remaining > 0 else "sold_out"


def state_of(sale: Sale, remaining: int) -> str:
    return "draft" if sale.draft else public_state(sale, remaining, timezone.now())


def in_state(sales: Sales, state: str) -> Sales:
    now = timezone.now()
    found = Case(
        When(draft=True, then=Value("draft")),
        When(closes__lte=now, then=Value("ended")),
        When(starts_at__gt=now, then=Value("scheduled")),
        When(paused=True, then=Value("paused")),
        When(sold__lt=F("stock"), then=Value("open")),
        default=Value("sold_out"),
    )
    return sales.alias(closes=Coalesce("closed_at", "ends_at"), state=found).filter(state=state)
