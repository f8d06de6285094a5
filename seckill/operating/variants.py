"""These rules say what a sale's variants may be, and how they may change.

Orders and Redis name a variant by its number, so a published sale can gain variants but lose none.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.money import decimals_of, fits
from inventory.models import MAX_STOCK, MAX_VARIANTS, Sale, Variant, sku_key

Values = Mapping[str, Any]


class VariantError(ValidationError):
    """This error names the position and the field of a fault in a sale's `variants`."""

    def __init__(self, position: int, field: str, text: str) -> None:
        self.position, self.field, self.text = position, field, text
        where = {"number": position + 1, "field": field, "text": text}
        super().__init__(_("Variant %(number)d, %(field)s: %(text)s") % where)


def described(variants: Iterable[Variant]) -> list[dict[str, Any]]:
    return [variant.describe() for variant in variants]


def find_variant(sale: Sale, sku: str) -> Variant:
    """Find a variant by its SKU. As in a purchase, a sale with one variant needs no SKU."""
    variants = list(sale.variants.all())
    if len(variants) == 1 and not (sku and variants[0].sku):
        return variants[0]
    for variant in variants:
        if sku_key(variant.sku) == sku_key(sku):
            return variant
    raise ValidationError({"sku": _("Give the SKU of one of this sale's variants.")})


def revised_variants(before: Sale | None, values: Values, currency: str) -> list[Variant]:
    """Return valid, unsaved variants for these values of a sale, or raise ValidationError.

    Either `variants` is the whole list, or `price` and `stock` are those of the only one. So a
    client may send back what it read, with either of the two changed.
    """
    current = list(before.variants.all()) if before else []
    totals = {name: values[name] for name in ("price", "stock") if values.get(name) is not None}
    changed = {name: new for name, new in totals.items() if new != getattr(before, name, None)}
    listed = values.get("variants")
    if listed is not None:
        variants = _from_list(before, current, currency, listed, totals.get("price"))
        if described(variants) != described(current):
            pairs = zip(variants, listed, strict=True)
            if any(variant.pk is None and "price" not in given for variant, given in pairs):
                changed.pop("price", None)  # The price was a default for the new variants.
            _require_totals(variants, changed)
            return variants
    if len(current) > 1:
        _require_totals(current, changed)
        return _from_list(before, current, currency, described(current))
    only = current[0].describe() | changed if current else changed
    try:
        return _from_list(before, current, currency, [only])
    except ValidationError as error:
        faults: Any = error.error_dict["variants"]
        raise ValidationError({fault.field: fault.text for fault in faults}) from None


def price_errors(field: str, price: Decimal, currency: str) -> dict[str, str]:
    if fits(price, currency):
        return {}
    message = _("A price in %(currency)s has at most %(decimals)d decimal places.")
    return {field: message % {"currency": currency, "decimals": decimals_of(currency)}}


def totals_of(variants: Sequence[Variant]) -> dict[str, Any]:
    return {
        "price": min(variant.price for variant in variants),
        "stock": sum(variant.stock for variant in variants),
    }


def _require_totals(variants: list[Variant], given: Values) -> None:
    totals = totals_of(variants)
    message = _("This follows from the variants. Leave it out, and set it for each of them.")
    if errors := {name: message for name, value in given.items() if value != totals[name]}:
        raise ValidationError(errors)


def _from_list(
    sale: Sale | None,
    current: list[Variant],
    currency: str,
    listed: Sequence[Values],
    price: object = None,
) -> list[Variant]:
    if not 1 <= len(listed) <= MAX_VARIANTS:
        raise ValidationError({"variants": _("A sale has 1 to %d variants.") % MAX_VARIANTS})
    unlisted = {sku_key(variant.sku): variant for variant in current}
    variants: list[Variant] = []
    faults: list[ValidationError] = []
    seen, next_number = set(), len(current)
    for position, values in enumerate(listed):
        key = sku_key(values.get("sku") or "")
        # The only variant of a sale may lack a SKU. Then the first one listed names it.
        old = unlisted.pop(key, None) or unlisted.pop("", None)
        variant = copy.copy(old) if old else Variant(number=next_number, price=price)
        next_number += not old
        variant.position = position
        for name in values.keys() & Variant.FIELDS:
            setattr(variant, name, values[name])
        errors = _invalid_fields(variant) or _forbidden_changes(sale, old, variant)
        is_as_stored = sale and old and (sale.currency, old.price) == (currency, variant.price)
        if not (errors or is_as_stored):
            errors = price_errors("price", variant.price, currency)
        if key in seen:
            errors["sku"] = _("Another variant of this sale has this SKU.")
        if not key and len(listed) > 1:
            errors["sku"] = _("Each of several variants needs a SKU.")
        seen.add(key)
        variants.append(variant)
        faults += [VariantError(position, field, text) for field, text in errors.items()]
    if sale and not sale.draft and unlisted:
        message = _("A published sale keeps its variants. List these too: %s.")
        faults.append(ValidationError(message % ", ".join(map(str, unlisted.values()))))
    if not faults and totals_of(variants)["stock"] > MAX_STOCK:
        faults.append(ValidationError(_("A sale has at most %d units in all.") % MAX_STOCK))
    if faults:
        raise ValidationError({"variants": faults})
    # A draft's variants can be renumbered, since only the ledger knows their numbers yet.
    if sale and sale.draft:
        for variant in variants:
            variant.number = variant.position
    return variants


def _invalid_fields(variant: Variant) -> dict[str, str]:
    if missing := [name for name in ("price", "stock") if getattr(variant, name) is None]:
        return dict.fromkeys(missing, _("This field is required."))
    try:
        variant.clean_fields(exclude=["sale"])
    except ValidationError as error:
        return {field: " ".join(texts) for field, texts in error.message_dict.items()}
    return {}


def _forbidden_changes(sale: Sale | None, old: Variant | None, new: Variant) -> dict[str, str]:
    errors = {}
    if sale and old and not sale.draft:
        if new.stock != old.stock:
            errors["stock"] = _("Stock is set at creation. Adjust it by a delta instead.")
        if new.price != old.price and sale.has_opened(timezone.now()):
            errors["price"] = _("This is fixed once the sale has opened.")
    return errors
