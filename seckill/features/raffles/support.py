"""The API and the admin both call these functions, to find entries and to withdraw them."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils.translation import gettext_lazy as _

from inventory.common.errors import Code, Problem
from inventory.locks import locked_sale
from inventory.models import Variant
from orders.models import Entry
from seckill.console.history import log_actions
from seckill.features.raffles.entering import EntryRequest, change_entries


class Withdrawal(Enum):
    DONE = auto()
    DONE_BEFORE = auto()
    HAS_WON = auto()
    IS_OVER = auto()
    IS_BEING_DRAWN = auto()


_BY_STATE = {
    Entry.State.WITHDRAWN: Withdrawal.DONE_BEFORE,
    Entry.State.WON: Withdrawal.HAS_WON,
    Entry.State.LAPSED: Withdrawal.IS_OVER,
    Entry.State.LOST: Withdrawal.IS_OVER,
}


def variant_of_entry() -> QuerySet[Variant]:
    """Select the variant of each entry, as a subquery."""
    return Variant.objects.filter(sale=OuterRef("sale"), number=OuterRef("variant"))


def with_sku(entries: QuerySet[Entry], sku: str) -> QuerySet[Entry]:
    return entries.filter(Exists(variant_of_entry().filter(sku__iexact=sku)))


def withdraw_entries(user: Any, *, sale_id: int, keys: Sequence[int]) -> Counter[Withdrawal]:
    """Withdraw those of a sale's entries that can still win, and count what became of all.

    `change_entries` withdraws a buyer's last entry, and only a last entry can still win. The lock
    is taken before the states are read, so that no buyer makes another entry in between.
    """
    with locked_sale(sale_id) as sale:
        entries: list[Any] = list(Entry.objects.with_shown_state().filter(pk__in=keys))
        counts = Counter(_BY_STATE[e.shown_state] for e in entries if e.shown_state in _BY_STATE)
        counts[Withdrawal.DONE_BEFORE] += len(keys) - len(entries)
        hopeful = [entry for entry in entries if entry.shown_state not in _BY_STATE]
        requests = [EntryRequest(sale_id, entry.buyer, None, dict, {}) for entry in hopeful]
        for entry, refusal in zip(hopeful, change_entries(requests), strict=True):
            if not isinstance(refusal, Problem):
                # The sale's History has it too, since an entry that was in no draw yet is deleted.
                log_actions(user, [entry, sale], _("Withdrew the entry %(entry)s."), entry=entry)
                counts[Withdrawal.DONE] += 1
            elif refusal.code is Code.INVALID_TRANSITION:
                counts[Withdrawal.IS_BEING_DRAWN] += 1
            else:
                raise refusal
    return +counts
