"""An oversight is something that a sale may have, but that its operator probably did not mean.

The import and `preflight` both ask here. Each rule speaks once for all the sales that it is about.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.money import is_currency
from inventory.models import Sale, Variant, sku_key
from inventory.slots import Slot, withheld

MAX_NAMED = 5


class Listed(NamedTuple):
    """Pairs a variant with its sale. Neither need be saved."""

    sale: Sale
    variant: Variant

    @property
    def label(self) -> str:
        return self.variant.sku or f"{self.sale.goods.name} {self.variant.name}".strip()


class Oversight(NamedTuple):
    check: str  # This is its name in `preflight`.
    # For a SKU that is on sale twice, these include the stored sales that have it.
    sales: list[Sale]
    cause: str
    cure: str


def oversights(sales: Iterable[tuple[Sale, Iterable[Variant]]]) -> Iterator[Oversight]:
    """Judge these sales as they are given, beside each other and the stored ones not yet over."""
    now = timezone.now()
    given = [Listed(sale, variant) for sale, variants in sales for variant in variants]
    stored = (
        Sale.objects.for_display()
        .filter(closed_at=None, ends_at__gt=now)
        .exclude(pk__any=list({each.sale.pk for each in given} - {None}))
        .order_by("pk")
    )
    others = [Listed(sale, variant) for sale in stored for variant in sale.variants.all()]
    yield from _on_sale_twice([each for each in given if now < each.sale.closes_at], others)
    yield from _prices(given, others)
    yield from _currencies(_sales_of(given))
    yield from _slots(_sales_of(given))


def some_of(names: Iterable[object]) -> str:
    """Name the first few, and count the others."""
    distinct = list(dict.fromkeys(map(str, names)))
    named, more = ", ".join(distinct[:MAX_NAMED]), len(distinct) - MAX_NAMED
    return _("%s and %d more") % (named, more) if more > 0 else named


def _on_sale_twice(given: list[Listed], others: list[Listed]) -> Iterator[Oversight]:
    """Goods without a SKU are known by their name. A variant with no unit left is not on sale."""
    groups = defaultdict(list)
    for each in given + others:
        if each.variant.unsold:
            groups[sku_key(each.label)].append(each)
    keys = dict.fromkeys(sku_key(each.label) for each in given if each.variant.unsold)
    repeated = [groups[key] for key in keys if len(_sales_of(groups[key])) > 1]
    if at_once := [group for group in repeated if _overlap(_sales_of(group))]:
        yield _repetition(
            at_once,
            _("On sale twice at the same time, each time with stock of its own: %s."),
            _("Keep one sale of each, unless the shop has all of these units."),
        )
    if in_turn := [group for group in repeated if not _overlap(_sales_of(group))]:
        yield _repetition(
            in_turn,
            _("On sale at several times, each time with stock of its own: %s."),
            _("To sell one stock at several times, keep one sale of each, and give it slots."),
        )


def _repetition(groups: list[list[Listed]], cause: str, cure: str) -> Oversight:
    def units(group: list[Listed]) -> int:
        return sum(each.variant.unsold for each in group)

    text = _("%(name)s (%(units)d units in %(sales)d sales)")
    named = some_of(
        text % {"name": group[0].label, "units": units(group), "sales": len(group)}
        for group in groups
    )
    total = _("That makes %d units in all.") % sum(map(units, groups))
    sales = _sales_of(itertools.chain(*groups))
    return Oversight("sku_twice", sales, f"{cause % named} {total}", cure)


def _overlap(sales: list[Sale]) -> bool:
    slots = [slot for sale in sales for slot in sale.slots or [Slot(sale.starts_at, sale.ends_at)]]
    slots.sort(key=lambda slot: slot.starts_at)
    return any(one.ends_at > later.starts_at for one, later in itertools.pairwise(slots))


def _prices(given: list[Listed], others: list[Listed]) -> Iterator[Oversight]:
    campaigns = {each.sale.campaign_id for each in given} - {None}
    beside = given + [each for each in others if each.sale.campaign_id in campaigns]
    free = [each for each in given if not each.variant.price]
    if free and any(each.variant.price for each in beside):
        cause = _("The price is 0, though others have a price: %s.")
        cure = _("Give it a price, unless it is meant to be free.")
        yield Oversight("price_zero", _sales_of(free), cause % _labels(free), cure)
    if dearer := [
        each
        for each in given
        if each.sale.list_price is not None and each.sale.list_price < each.variant.price
    ]:
        cause = _("The list price is below the price: %s.")
        cure = _("Correct the two prices, or leave the list price empty.")
        yield Oversight("list_price", _sales_of(dearer), cause % _labels(dearer), cure)


def _currencies(sales: list[Sale]) -> Iterator[Oversight]:
    if unknown := [sale for sale in sales if not is_currency(sale.currency)]:
        cause = _("There is no such currency: %s.") % some_of(sale.currency for sale in unknown)
        yield Oversight("currency", unknown, cause, _("Correct it to a code such as CNY or USD."))


def _slots(sales: list[Sale]) -> Iterator[Oversight]:
    slotted = [sale for sale in sales if sale.slots]
    if short := [sale for sale in slotted if withheld(sale.slots, sale.stock)[-1]]:
        cause = _("The slots release less than the stock, so %d units would never be sold.")
        never = sum(withheld(sale.slots, sale.stock)[-1] for sale in short)
        cure = _("Leave the last slot's units empty, so that it sells the rest.")
        yield Oversight("slot_units", short, cause % never, cure)
    if over := [sale for sale in slotted if sum(s.units or 0 for s in sale.slots) > sale.stock]:
        cause = _("The slots release more than the stock, so the later ones may have nothing.")
        cure = _("Give the slots fewer units. All of them share the sale's one stock.")
        yield Oversight("slot_units", over, cause, cure)


def _labels(listed: Sequence[Listed]) -> str:
    return some_of(each.label for each in listed)


def _sales_of(listed: Iterable[Listed]) -> list[Sale]:
    return list({id(each.sale): each.sale for each in listed}.values())  # Unsaved, it has no hash.
