"""These rules say what a sale's slots may be, and how they may change."""

import itertools
from datetime import UTC, datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.models import EntryRule, Sale
from inventory.slots import MAX_SLOTS, Slot, most_sold

_WITH_SLOTS = (EntryRule.OPEN, EntryRule.TICKET, EntryRule.CAPTCHA)


def follow_slots(before: Sale | None, sale: Sale) -> dict[str, str]:
    """Put the slots in order, and let them set the sale's start and end. Returns any errors."""
    if not sale.slots:
        return {}
    try:
        sale.slots = sorted(map(_checked, sale.slots), key=lambda slot: slot.starts_at)
    except ValidationError as error:
        return {"slots": error.messages[0]}
    span = {"starts_at": sale.slots[0].starts_at, "ends_at": sale.slots[-1].ends_at}
    errors = {}
    for name, time in span.items():
        if before and before.slots == sale.slots and getattr(sale, name) != time:
            errors[name] = _("This follows from the slots. Change those instead.")
        setattr(sale, name, time)
    if fault := _fault(sale):
        errors["slots"] = fault
    return errors


def forbidden_change(before: Sale, after: Sale, now: datetime) -> str:
    """Say why the slots of a sale that has opened cannot change in this way."""
    if not (before.slots and after.slots):
        return _("Whether a sale has slots is fixed once it has opened.")
    begun, still = ([each for each in s.slots if each.starts_at <= now] for s in (before, after))
    if begun != still:
        return _("A slot that has begun cannot change, and a new one must start in the future.")
    if (most := most_sold(after.slots, now)) is not None and most < before.sold:
        return _("More units than that have been sold already.")
    return ""


def moved(slots: list[Slot], by: timedelta, *, ended: int = 0) -> list[Slot]:
    """The first slots, which have `ended`, stay where they are."""
    later = [Slot(each.starts_at + by, each.ends_at + by, each.units) for each in slots[ended:]]
    return slots[:ended] + later


def _checked(slot: Slot) -> Slot:
    for name in ("starts_at", "ends_at"):
        Sale._meta.get_field(name).run_validators(getattr(slot, name))  # type: ignore[union-attr]
    Sale._meta.get_field("stock").run_validators(slot.units)
    if slot.ends_at <= slot.starts_at:
        raise ValidationError(_("A slot's end must come after its start."))
    return Slot(slot.starts_at.astimezone(UTC), slot.ends_at.astimezone(UTC), slot.units)


def _fault(sale: Sale) -> str:
    if len(sale.slots) > MAX_SLOTS:
        return _("A sale has at most %d slots.") % MAX_SLOTS
    if any(first.ends_at > second.starts_at for first, second in itertools.pairwise(sale.slots)):
        return _("Two of the slots overlap.")
    if sale.entry not in _WITH_SLOTS or sale.waiting_list:
        return _("A sale with slots can have no waiting room, raffle or waiting list.")
    return ""
