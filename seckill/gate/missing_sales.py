"""Explains why Redis lacks a sale: it never existed, it is archived, or it must be loaded again.

It may also be among its campaign's keys, where this process has not looked yet.
Only PostgreSQL knows which. A web process keeps a listing of all sales, and reads it again at a
bounded pace. So the cost to PostgreSQL does not grow with a crowd that asks for made-up sales.
"""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

from django.db.models import Q

from inventory.common.batches import Batches, Thread
from inventory.common.errors import Code, Problem
from inventory.journal.chains import gate_chains
from inventory.live.public_sale import PublicSale, stored_remaining
from inventory.models import Sale

MIN_INTERVAL_S = 0.1
MAX_AGE_S = 1.0
WAIT_S = 1.0
TRIGGER_EVERY_S = 0.5  # More messages would only slow a load that is under way.


class ArchivedSale(NamedTuple):
    sale: PublicSale
    remaining: dict[int, int]


class _Listing(NamedTuple):
    read_at: float
    archived: dict[int, bool]  # Whether each published sale is archived.
    drafts: set[int]
    newest: int
    campaign_chains: dict[int, int]

    def is_sure_of(self, sale_id: int, asked_at: float) -> bool:
        if self.read_at >= asked_at or self.archived.get(sale_id):
            return True
        is_new = sale_id > self.newest  # However far past: a restore or an import skips many IDs.
        may_have_changed = is_new or sale_id in self.archived or sale_id in self.drafts
        return not may_have_changed and asked_at - self.read_at < MAX_AGE_S


class MissingSales:
    def __init__(self, thread: Thread, trigger: Callable[[int], None]) -> None:
        """`trigger` sends a worker to a sale. A worker that finds the sale missing loads it."""
        self._trigger = trigger
        self._next_trigger: dict[int, float] = {}
        self._listing = self._learnt = _Listing(-MAX_AGE_S, {}, set(), 0, {})
        self._listings = Batches(thread, self._listing_for)
        self._archived = Batches(thread, _archived_sales)

    async def was_sought_elsewhere(self, sale_id: int, *, since: float) -> bool:
        """Finds out where the sale is. Says whether that was not yet known at this time."""
        listing, asked_at = self._listing, time.monotonic()
        if not listing.is_sure_of(sale_id, asked_at):
            listing = await self._listings.ask((sale_id, asked_at), WAIT_S)
        if listing is not self._learnt:
            self._learnt = listing
            gate_chains.learn(listing.campaign_chains)
        return gate_chains.has_moved(sale_id, since=since)

    def explain(self, sale_id: int) -> Problem:
        """Goes by what `was_sought_elsewhere` has just found out."""
        archived = self._listing.archived.get(sale_id)
        if archived is None:
            return Problem(Code.NOT_FOUND, "There is no such sale.")
        if archived:
            return Problem(Code.ENDED, "The sale is archived. Its orders are under /orders.")
        if (now := time.monotonic()) >= self._next_trigger.get(sale_id, 0):
            self._next_trigger[sale_id] = now + TRIGGER_EVERY_S
            self._trigger(sale_id)
        return Problem(Code.UNAVAILABLE)

    async def archived_sale(self, sale_id: int) -> ArchivedSale:
        if sale := await self._archived.ask(sale_id, WAIT_S):
            return sale
        raise Problem(Code.NOT_FOUND)

    def _listing_for(self, questions: list[tuple[int, float]]) -> list[_Listing]:
        if not all(self._listing.is_sure_of(*question) for question in questions):
            time.sleep(max(0, self._listing.read_at + MIN_INTERVAL_S - time.monotonic()))
            self._listing = _read_listing()
        return [self._listing] * len(questions)


def _read_listing() -> _Listing:
    read_at = time.monotonic()
    sales = Sale.objects.annotate(is_archived=Q(archived_at__isnull=False))
    rows = list(sales.values_list("pk", "is_archived", "draft", "campaign"))
    archived = {pk: is_archived for pk, is_archived, draft, _ in rows if not draft}
    drafts = {pk for pk, _, draft, _ in rows if draft}
    chains = {
        pk: -campaign for pk, is_archived, _, campaign in rows if campaign and not is_archived
    }
    return _Listing(read_at, archived, drafts, max([0, *archived, *drafts]), chains)


def _archived_sales(sale_ids: list[int]) -> list[ArchivedSale | None]:
    period = time.monotonic() // MAX_AGE_S
    return [_archived_sale(sale_id, period) for sale_id in sale_ids]


@functools.lru_cache(1024)
def _archived_sale(sale_id: int, period: float) -> ArchivedSale | None:
    """An archived sale's units can still change, so it is read again in each period."""
    sale = Sale.objects.prefetch_related("variants").filter(pk=sale_id).first()
    return ArchivedSale(PublicSale.of(sale), stored_remaining(sale)) if sale else None
