"""What a sale may be and how it may change. The admin and the API both ask here."""

import copy
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.models import Sale, clean_currency

SETTINGS = (
    "goods",
    "title",
    "price",
    "currency",
    "stock",
    "starts_at",
    "ends_at",
    "per_buyer_limit",
    "payment_window_seconds",
    "entry",
    "admit_per_second",
)
_FIXED_ONCE_OPEN = ("goods", "price", "currency", "entry")


def revised(before: Sale | None, values: Mapping[str, Any]) -> Sale:
    """A valid, unsaved sale with these values, or ValidationError by field."""
    sale = copy.copy(before) if before else Sale()
    for name, value in values.items():
        setattr(sale, name, value)
    errors: dict[str, Any] = {}
    try:
        sale.currency = clean_currency(sale.currency)
    except ValidationError as error:
        errors["currency"] = error
    sale.clean_fields(exclude=[field.name for field in Sale._meta.fields if not field.editable])
    if sale.ends_at <= sale.starts_at:
        errors["ends_at"] = _("The end must come after the start.")
    if before:
        errors |= _forbidden_changes(before, sale, timezone.now())
    if errors:
        raise ValidationError(errors)
    return sale


def _forbidden_changes(before: Sale, after: Sale, now: datetime) -> dict[str, str]:
    changed = [name for name in SETTINGS if getattr(before, name) != getattr(after, name)]
    if before.archived_at:
        return dict.fromkeys(changed, _("An archived sale cannot change."))
    errors = {}
    if "stock" in changed:
        errors["stock"] = _("Stock is set at creation. Adjust it by a delta instead.")
    if now >= before.first_opens_at:
        for name in set(changed).intersection(_FIXED_ONCE_OPEN):
            errors[name] = _("This is fixed once the sale has opened.")
        if after.per_buyer_limit < before.per_buyer_limit:
            errors["per_buyer_limit"] = _("Once the sale has opened, the limit can only rise.")
    if before.closed_at:
        for name in set(changed).intersection(("starts_at", "ends_at")):
            errors[name] = _("An operator ended this sale. Copy it to sell again.")
    return errors
