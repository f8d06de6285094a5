"""A slot is a time at which a sale is open. A sale with several still has one stock and one limit.

A slot may release only some of the units. Nothing moves when it ends: the units of later slots are
merely *withheld* from what is left, so whatever did not sell, or comes back, goes on in the next.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from django.db import models

MAX_SLOTS = 100


class Slot(msgspec.Struct, frozen=True):
    starts_at: datetime
    ends_at: datetime
    units: int | None = None  # With None, it releases all that later slots do not ask for.


class SlotsField(models.JSONField):
    """Keeps a list of slots, in their order, as JSON."""

    def from_db_value(self, *stored: Any) -> list[Slot]:
        return msgspec.convert(super().from_db_value(*stored), list[Slot])

    def get_prep_value(self, value: Any) -> Any:
        return msgspec.to_builtins(value)

    def validate(self, value: Any, sale: Any) -> None:
        super().validate(self.get_prep_value(value), sale)


def withheld(slots: Sequence[Slot], stock: int) -> list[int]:
    """Counts, for each slot, the units that may not be sold before its end."""
    counts, later = [], sum(slot.units or 0 for slot in slots)
    for slot in slots:
        later -= slot.units or 0
        stock = min(stock, later) if slot.units is None else max(0, stock - slot.units)
        counts.append(stock)
    return counts


def count_ended(slots: Sequence[Slot], now: datetime) -> int:
    """This is also the index of the slot that is running, or that comes next."""
    return sum(slot.ends_at <= now for slot in slots)


def is_between(slots: Sequence[Slot], now: datetime) -> bool:
    return any(now < slot.starts_at for slot in slots[count_ended(slots, now) :][:1])


def on_sale(slots: Sequence[Slot], stock: int, left: int, now: datetime) -> int:
    """Counts how many of the units left can be bought in the running slot, or else in the next."""
    return max(0, left - sum(withheld(slots, stock)[count_ended(slots, now) :][:1]))


def most_sold(slots: Sequence[Slot], now: datetime) -> int | None:
    """Counts the units that are released up to the running or next slot, if these all say so."""
    so_far = [slot.units for slot in slots[: count_ended(slots, now) + 1]]
    return None if None in so_far or not slots else sum(filter(None, so_far))
