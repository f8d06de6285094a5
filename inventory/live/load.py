"""Builds a chain's sales in Redis, as they stood in PostgreSQL when the load began.

A load goes in steps, so that a sale of a million orders never blocks Redis for long. The sales are
closed from the first step to the last.
"""

import itertools
import secrets
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Self

from msgspec import structs

from inventory.journal import backlog
from inventory.journal.backlog import Purchase
from inventory.journal.links import KnownHead
from inventory.journal.places import Change
from inventory.live import state
from inventory.live.filters import DIGEST_BYTES, key_digest
from inventory.live.keys import SaleScript
from inventory.live.records import record_around
from inventory.locks import SaleBusy, require_locked
from inventory.models import Sale

LEASE_MS = 5000  # If no step comes for this long, the loader is taken for dead.
_BEGIN = SaleScript("begin_load")
_STEP = SaleScript("load")
_ABANDON = SaleScript("abandon_load")


class Loaded(NamedTuple):
    """A page of purchases, by the column. An object for each would take most of a load's time."""

    order_ids: Sequence[int]
    buyers: Sequence[str]
    keys: Sequence[str]
    quantities: Sequence[int]
    variants: Sequence[int]
    references: Sequence[str]
    held: Sequence[int]  # The units that count against the buyer's limit.
    failed: Sequence[bool]

    @classmethod
    def of_claims(cls, claims: list[Purchase]) -> Self:
        rows = [(*structs.astuple(claim), claim.quantity, False) for claim in claims]
        return cls(*zip(*rows, strict=True))

    def purchases(self) -> list[Purchase]:
        return list(map(Purchase, *self[:6]))

    def records(self, digests: list[bytes]) -> list[str]:
        """The record that each purchase would give a buyer who had no other."""
        around = map(record_around, *self[3:])
        return [
            f"{start}{digest.hex()} {pk}{end}"
            for (start, end), digest, pk in zip(around, digests, self.order_ids, strict=True)
        ]

    def only(self, is_kept: list[bool]) -> "Loaded":
        columns: Any = [list(itertools.compress(column, is_kept)) for column in self]
        return Loaded(*columns)


class Load:
    """Closes the sales when it is created, and opens them again in `finish`.

    Only its creation needs the locks of the sales and of their head. Nothing can be pushed after
    that head, so orders and journal together keep the same purchases throughout. Units that come
    back meanwhile wait in the ledger.
    """

    def __init__(
        self, sales: list[Sale], head: KnownHead, *, take_over: bool = False, joins: bool = False
    ) -> None:
        """These are all of a chain's sales, unless a new one `joins` a chain that goes on."""
        self._head, self._steps, self.claims = head, itertools.count(), 0
        self._common = {"token": secrets.token_hex(8) + ":", "lease_ms": LEASE_MS, "joins": joins}
        self._openings = {sale.pk: self._opening(sale) for sale in sales}
        for sale in sales:
            if not _BEGIN(sale.pk, step=next(self._steps), take_over=take_over, **self._common):
                raise SaleBusy
        self._closed_at = time.monotonic()

    def add(self, sale_id: int, pages: Iterable[Loaded]) -> None:
        """Where purchases share a key, it points to the last one added that did not fail.

        Redis takes each page while the next is being read, which shortens a long load.
        """
        with ThreadPoolExecutor(1, "load") as thread:
            under_way = None
            for page in pages:
                digests = list(map(key_digest, page.keys))
                purchases = [""] * (2 * len(digests))
                purchases[::2], purchases[1::2] = page.buyers, page.records(digests)
                step = partial(self._step, sale_id, b"".join(digests), purchases=purchases)
                if under_way:
                    under_way.result()
                under_way = thread.submit(copy_context().run, step)
            if under_way:
                under_way.result()

    def add_places(self, sale_id: int, places: list[Change]) -> None:
        """The places come in the line's order, and after all the purchases."""
        is_under_way = bool(self._openings[sale_id]["accepted"])
        self._step(sale_id, b"", places=places, is_under_way=is_under_way)

    def finish(self, *, closed_for_ms: int) -> None:
        """The sales open once they have been closed for this long, counting the load's own time."""
        wait_ms = max(0, closed_for_ms - int(1000 * (time.monotonic() - self._closed_at)))
        for number, (sale_id, opening) in enumerate(self._openings.items(), 1):
            mark = secrets.token_bytes(DIGEST_BYTES)  # `winners` ends in a mark.
            head = number == len(self._openings) and self._head
            self._step(sale_id, mark, opening=opening | {"wait_ms": wait_ms}, head=head)

    def abandon(self, *, pause_ms: int) -> None:
        for sale_id in self._openings:
            _ABANDON(sale_id, pause_ms=pause_ms, **self._common)

    def _opening(self, sale: Sale) -> dict[str, object]:
        require_locked(sale.pk)
        links = list(backlog.with_claims().filter(sale=sale).values_list("size", "units"))
        claims, queued = sum(size for size, _ in links), backlog.count_units(u for _, u in links)
        self.claims += claims
        return {
            "settings": state.encode_settings(sale),
            "number": self._head.number,
            "left": [max(0, free - queued[n]) for n, free in enumerate(sale.free_by_variant)],
            "settled": sale.settled,
            "accepted": sale.settled + claims,
            "cursor": sale.ledger_head,
        }

    def _step(self, sale_id: int, digests: bytes, **args: object) -> None:
        _STEP(sale_id, digests, step=next(self._steps), **self._common, **args)
