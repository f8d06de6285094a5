"""Builds a sale in Redis, as it stood in PostgreSQL when the load began."""

import itertools
import secrets
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from inventory.live import state
from inventory.live.claims import Claim, batches, key_field
from inventory.live.flags import empty_filter, key_digest
from inventory.live.keys import SaleScript
from inventory.locks import SaleBusy
from inventory.models import Sale

LEASE_MS = 5000  # If no step comes for this long, the loader is taken for dead.
_BEGIN = SaleScript("begin_load")
_STEP = SaleScript("load")
_ABANDON = SaleScript("abandon_load")


class Purchase(NamedTuple):
    order_id: int
    buyer: str
    key: str
    quantity: int
    variant: int
    reference: str
    state: str
    held: int  # The units that count against the buyer's limit.


class Load:
    """Closes the sale on creation, and opens it again in `finish`.

    Only its creation needs the sale's row lock. No claim of a closed sale is settled, so the orders
    stay the same ones throughout. Units that come back meanwhile wait in the ledger.
    """

    def __init__(self, sale: Sale, *, take_over: bool = False) -> None:
        self._sale = sale
        self._token = secrets.token_hex(8) + ":"
        self._steps = itertools.count()
        self._unsold = sale.unsold_by_variant
        self._settings = state.encode_settings(sale)
        self._claims = 0
        self._queued: Counter[int] = Counter()
        self.backlog = _BEGIN(sale.pk, token=self._token, lease_ms=LEASE_MS, take_over=take_over)
        if self.backlog < 0:
            raise SaleBusy
        self._filter, self._capacity = empty_filter(max(sale.stock, sale.settled + self.backlog))

    def add(self, purchases: Iterable[Purchase]) -> None:
        """Where purchases share a key, it points to the last one added that did not fail."""
        for batch in batches(purchases):
            rows = [
                (str(order_id), buyer, key_field(buyer, key), *rest)
                for order_id, buyer, key, *rest in batch
            ]
            self._step(rows=rows)
            for purchase in batch:
                self._filter.add(key_digest(purchase.key))
                if purchase.state == "queued":
                    self._claims += 1
                    self._queued[purchase.variant] += purchase.quantity

    def delete_settled(self, claims: Iterable[Claim]) -> None:
        if pairs := [(claim.stream_id, str(claim.order_id)) for claim in claims]:
            self._step(settled_claims=pairs)

    def finish(self, *, wait_ms: int) -> None:
        sale = self._sale
        # After a restore, a claim may name a variant that PostgreSQL lacks.
        last_variant = max([len(self._unsold) - 1, *self._queued])
        self._step(
            bytes(self._filter.bitmap),
            settings=self._settings,
            unsold=self._unsold,
            cursor=sale.ledger_head,
            settled=sale.settled,
            revived=sale.revived,
            claims=self._claims,
            queued=[self._queued[number] for number in range(last_variant + 1)],
            wait_ms=wait_ms,
            filter_bits=self._filter.bits,
            filter_capacity=self._capacity,
        )

    def abandon(self, *, pause_ms: int) -> None:
        _ABANDON(self._sale.pk, token=self._token, pause_ms=pause_ms)

    def _step(self, *blobs: bytes, **args: object) -> None:
        step = next(self._steps)
        _STEP(self._sale.pk, *blobs, token=self._token, step=step, lease_ms=LEASE_MS, **args)
