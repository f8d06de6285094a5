"""These rules say what a sale may be and how it may change.

The admin, the API and the import all ask here, so none of them accepts what another refuses.
"""

import copy
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.models import ERASED, DrawState, EntryRule, Sale, Variant, clean_currency
from inventory.presale import Requirement
from inventory.slots import count_ended
from seckill.operating import schedules
from seckill.operating.variants import described, price_errors, revised_variants, totals_of

SETTINGS = (
    "goods",
    "campaign",
    "title",
    "external_id",
    "draft",
    "price",
    "list_price",
    "currency",
    "stock",
    "variants",
    "starts_at",
    "ends_at",
    "slots",
    "per_buyer_limit",
    "max_holds_per_buyer",
    "required_claim",
    "payment_window_seconds",
    "late_payment",
    "entry",
    "admit_per_second",
    "draw_at",
    "waiting_list",
    "offer_window_seconds",
    "needs_address",
)
_OWN_FIELDS = tuple(name for name in SETTINGS if name not in ("price", "stock", "variants"))
_UNCHECKED = {field.name for field in Sale._meta.fields}.difference(_OWN_FIELDS)
_FIXED_ONCE_OPEN = ("goods", "currency", "entry", "draft")


class Revision(NamedTuple):
    """A revision is a sale and its variants after a change, valid but not yet saved."""

    before: Sale | None
    sale: Sale
    variants: list[Variant]

    @property
    def old_variants(self) -> list[Variant]:
        return list(self.before.variants.all()) if self.before else []

    def changes(self) -> list[str]:
        """Return the names of the settings that differ from before."""
        old, new = self.before, self.sale
        changed = [name for name in _OWN_FIELDS if getattr(old, name) != getattr(new, name)]
        if described(self.old_variants) != described(self.variants):
            changed.append("variants")
        return changed


def settings_of(sale: Sale) -> dict[str, Any]:
    """Return the values that would make another sale like this one."""
    values = {name: getattr(sale, name) for name in _OWN_FIELDS}
    return values | {"variants": described(sale.variants.all())}


def postponed(before: Sale, by: timedelta) -> Revision:
    """Move all of a sale that is not over: a running slot too, but no draw whose list is closed."""
    values: dict[str, Any] = {"ends_at": before.ends_at + by}
    if before.draw_state == DrawState.OPEN:
        values |= {
            "starts_at": before.starts_at + by,
            "draw_at": before.draw_at and before.draw_at + by,
        }
    ended = 0 if before.draft else count_ended(before.slots, timezone.now())
    values["slots"] = schedules.moved(before.slots, by, ended=ended)
    return revised(before, values, may_move_slots=True)


def revised(
    before: Sale | None, values: Mapping[str, Any], *, may_move_slots: bool = False
) -> Revision:
    """Apply the values to a copy of the sale, or raise a ValidationError that names the fields."""
    sale = copy.copy(before) if before else Sale()
    for name in values.keys() & _OWN_FIELDS:
        setattr(sale, name, values[name])
    errors: dict[str, Any] = schedules.follow_slots(before, sale)
    errors |= _invalid_fields(sale, {"starts_at", "ends_at"} if errors else set())
    stored_price = (before.list_price, before.currency) if before else None
    if sale.list_price and not errors and (sale.list_price, sale.currency) != stored_price:
        errors = price_errors("list_price", sale.list_price, sale.currency)
    try:
        variants = revised_variants(before, values, sale.currency)
    except ValidationError as error:
        errors |= error.error_dict
    if errors:
        raise ValidationError(errors)
    for name, total in totals_of(variants).items():
        setattr(sale, name, total)
    revision, now = Revision(before, sale, variants), timezone.now()
    changed = (
        [name for name in revision.changes() if name != "slots" or not may_move_slots]
        if before
        else []
    )
    if before and (errors := _forbidden_changes(before, sale, changed, now)):
        raise ValidationError(errors)
    if _joins_an_archived_campaign(before, sale):
        raise ValidationError({"campaign": _("This campaign is over, and has been archived.")})
    if before and before.has_opened(now):
        # Moving the start must not unfix the price, or reopen a draw whose seed is public.
        sale.opened_at = before.first_opens_at
    else:
        sale.has_beacon = sale.entry == EntryRule.RAFFLE and bool(settings.SECKILL_BEACON_URL)
    return revision


def _invalid_fields(sale: Sale, doubtful: set[str]) -> dict[str, Any]:
    errors: dict[str, Any] = {}
    try:
        sale.currency = clean_currency(sale.currency)
    except ValidationError as error:
        errors["currency"] = error
    try:
        if sale.required_claim is not None:
            Requirement.of(sale.required_claim)
    except ValidationError as error:
        errors["required_claim"] = error
    try:
        # The goods and the campaign are not checked: the caller has found or will save them.
        sale.clean_fields(exclude={*_UNCHECKED, *errors, *doubtful, "goods", "campaign"})
    except ValidationError as error:
        errors |= error.error_dict
    if doubtful:
        return errors
    if not errors.keys() & {"starts_at", "ends_at"} and sale.ends_at <= sale.starts_at:
        errors["ends_at"] = _("The end must come after the start.")
    if not errors.keys() & {"starts_at", "ends_at", "draw_at", "entry"}:
        errors |= _draw_errors(sale)
    return errors


def _draw_errors(sale: Sale) -> dict[str, Any]:
    if sale.entry != EntryRule.RAFFLE:
        return {"draw_at": _("Only a raffle has a draw.")} if sale.draw_at else {}
    if not sale.draw_at:
        return {"draw_at": _("A raffle needs the time of its draw.")}
    if sale.draw_state == DrawState.OPEN and not sale.starts_at < sale.draw_at < sale.ends_at:
        return {"draw_at": _("The draw must come after the start, and before the end.")}
    return {}


def _forbidden_changes(
    before: Sale, after: Sale, changed: list[str], now: datetime
) -> dict[str, Any]:
    if before.archived_at:
        return dict.fromkeys(changed, _("An archived sale cannot change."))
    errors = {}
    if "campaign" in changed and not before.draft:
        errors["campaign"] = _("Only a draft can join or leave a campaign.")
    if before.has_opened(now):
        for name in set(changed).intersection(_FIXED_ONCE_OPEN):
            errors[name] = _("This is fixed once the sale has opened.")
        if after.per_buyer_limit < before.per_buyer_limit:
            errors["per_buyer_limit"] = _("Once the sale has opened, the limit can only rise.")
        if "slots" in changed and (why := schedules.forbidden_change(before, after, now)):
            errors["slots"] = why
    if before.draw_state != DrawState.OPEN and "draw_at" in changed:
        errors["draw_at"] = _("The list is closed, so the draw can no longer move.")
    if before.ends_at <= now < after.ends_at and _end_was_relied_on(before):
        errors["ends_at"] = _(
            "This sale has ended, and since then entries have lost or a buyer was erased. "
            "Copy it to sell again."
        )
    if before.closed_at:
        for name in set(changed).intersection(("starts_at", "ends_at", "slots", "draft")):
            errors[name] = _("An operator ended this sale. Copy it to sell again.")
    return errors


def _joins_an_archived_campaign(before: Sale | None, sale: Sale) -> bool:
    if not sale.campaign_id or sale.draft or (before and not before.draft):
        return False
    return Sale.objects.filter(campaign=sale.campaign_id).exclude(archived_at=None).exists()


def _end_was_relied_on(sale: Sale) -> bool:
    """An entry that was told that it lost never wins, and an erased buyer gets no fresh limit."""
    has_lost = sale.entries.filter(state__in=("entered", "waiting")).exists()
    return has_lost or sale.holdings.filter(buyer__startswith=ERASED, units__gt=0).exists()
