"""Builds a sale in Redis, as it stood in PostgreSQL when the load began.

A load goes in steps, so that a sale of a million orders never blocks Redis for long. The sale is
closed from the first step to the last.
"""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from inventory.common.paging import in_pages
from inventory.live import state
from inventory.live.claims import Batch
from inventory.live.filters import DIGEST_BYTES, key_digest
from inventory.live.keys import SaleScript
from inventory.locks import SaleBusy
from inventory.models import Sale
from inventory.purchases import Purchase

LEASE_MS = 5000  # If no step comes for this long, the loader is taken for dead.
_BEGIN = SaleScript("begin_load", "records")
_STEP = SaleScript("load", "batches", "counts", "records")
_ABANDON = SaleScript("abandon_load")


class Loaded(NamedTuple):
    purchase: Purchase
    held: int  # The units that count against its buyer's limit.
    failure: str = ""
    stream_id: str = "0-0"  # The batch in which it is queued. An order is before every batch.


class _Row(NamedTuple):
    buyer: str
    digest: str
    order_id: str
    quantity: int
    variant: int
    reference: str
    batch: str
    failure: str
    held: int


class Load:
    """Closes the sale when it is created, and opens it again in `finish`.

    Only its creation needs the sale's row lock. No claim of a closed sale is settled, so the orders
    stay the same ones throughout. Units that come back meanwhile wait in the ledger.
    """

    def __init__(self, sale: Sale, *, take_over: bool = False) -> None:
        self._sale = sale
        self._token = secrets.token_hex(8) + ":"
        self._steps = itertools.count()
        self._unsold = sale.free_by_variant
        self._settings = state.encode_settings(sale)
        self._claims = self._batches = 0
        self._queued: Counter[int] = Counter()
        self.backlog = _BEGIN(sale.pk, token=self._token, lease_ms=LEASE_MS, take_over=take_over)
        if self.backlog < 0:
            raise SaleBusy

    def add(self, purchases: Iterable[Loaded]) -> None:
        """Where purchases share a key, it points to the last one added that did not fail."""
        for page in in_pages(purchases):
            digests = [key_digest(each.purchase.key) for each in page]
            self._step(b"".join(digests), rows=list(map(_row, page, digests)))

    def add_queued(self, batches: list[Batch]) -> None:
        claims = [claim for batch in batches for claim in batch.claims]
        self.add(Loaded(claim, claim.quantity, stream_id=claim.stream_id) for claim in claims)
        self._claims, self._batches = self._claims + len(claims), self._batches + len(batches)
        for claim in claims:
            self._queued[claim.variant] += claim.quantity

    def delete_stored(self, batches: list[Batch]) -> None:
        if batches:
            names = [{"stream_id": b.stream_id, "fingerprint": b.fingerprint} for b in batches]
            self._step(b"", stored_batches=names)

    def finish(self, *, wait_ms: int) -> None:
        sale = self._sale
        # After a restore, a claim may name a variant that PostgreSQL lacks.
        last_variant = max([len(self._unsold) - 1, *self._queued])
        counters = {"cursor": sale.ledger_head, "settled": sale.settled, "revived": sale.revived}
        opening = {
            "settings": self._settings,
            "unsold": self._unsold,
            "queued": [self._queued[number] for number in range(last_variant + 1)],
            "counters": counters | {"claims": self._claims, "batches": self._batches},
            "wait_ms": wait_ms,
        }
        self._step(secrets.token_bytes(DIGEST_BYTES), opening=opening)  # `winners` ends in a mark.

    def abandon(self, *, pause_ms: int) -> None:
        _ABANDON(self._sale.pk, token=self._token, pause_ms=pause_ms)

    def _step(self, digests: bytes, **args: object) -> None:
        step = next(self._steps)
        _STEP(self._sale.pk, digests, token=self._token, step=step, lease_ms=LEASE_MS, **args)


def _row(loaded: Loaded, digest: bytes) -> _Row:
    purchase = loaded.purchase
    return _Row(
        purchase.buyer,
        digest.hex(),
        str(purchase.order_id),
        purchase.quantity,
        purchase.variant,
        purchase.reference,
        loaded.stream_id,
        loaded.failure,
        loaded.held,
    )
