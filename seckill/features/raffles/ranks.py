"""A new entry's rank says since when its buyer has waited.

That is since their place in the sale's waiting room, if they have one and have had no order yet.
Otherwise it is since now, which is behind every entry and every place that there is.
"""

import math

from django.db.models import Max

from inventory.models import EntryRule, Link, Place, Sale
from orders import batch_sql
from orders.models import Entry
from orders.settlement import settle

LATE = 2**52  # waiting_room.lua gives those who missed its draw this score, plus their place.
ROOM_BETWEEN = 2**24  # This many entries without a place fit between two such buyers.
_RANKED = Entry.State.WAITING, Entry.State.WON, Entry.State.LOST, Entry.State.WITHDRAWN


class Ranks:
    """Ranks the new entries of these buyers, in a locked sale."""

    def __init__(self, sale: Sale, buyers: list[str]) -> None:
        self._sale, self._last_place = sale, 0
        self._of_places: dict[str, int] = {}
        self._lasts: dict[int, int] = {}
        if sale.entry == EntryRule.QUEUE:
            settle(sale.pk, seconds=math.inf, kinds=[Link.Kind.PLACES])
            newcomers = list({*buyers} - batch_sql.held_units(sale, buyers).keys())
            held = sale.places.filter(buyer__any=newcomers, state=Place.State.HELD)
            self._of_places = {each.buyer: _rank_of(each.score) for each in held}
            self._last_place = _rank_of(sale.places.aggregate(at=Max("score", default=0))["at"])

    def next(self, buyer: str, variant: int) -> int:
        if buyer in self._of_places:
            return self._of_places[buyer]
        if variant not in self._lasts:
            line = self._sale.entries.filter(variant=variant)
            lasts = (line.filter(state=each).aggregate(at=Max("rank")) for each in _RANKED)
            self._lasts[variant] = max(self._last_place, *(last["at"] or 0 for last in lasts))
        self._lasts[variant] += 1
        return self._lasts[variant]


def _rank_of(score: int) -> int:
    return score + 1 if score < LATE else LATE + (score - LATE + 1) * ROOM_BETWEEN
