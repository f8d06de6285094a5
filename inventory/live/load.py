"""Builds a sale in Redis. The caller holds the sale's row lock throughout."""

import itertools
import secrets
from collections.abc import Iterable
from typing import NamedTuple

from inventory.live import state
from inventory.live.claims import batches, key_field
from inventory.live.keys import SaleScript
from inventory.live.sold_out import rebuild_filter
from inventory.models import Sale

_LOAD = SaleScript("load")


class Purchase(NamedTuple):
    order_id: int
    buyer: str
    key: str
    quantity: int
    state: str
    held: int  # The units that count against the buyer's limit.


class Load:
    """Closes the sale on creation, and opens it again in `finish`."""

    def __init__(self, sale: Sale) -> None:
        self._sale = sale
        self._token = secrets.token_hex(8) + ":"
        self._steps = itertools.count()
        self._claims = self._queued = 0
        self._step()

    def add(self, purchases: Iterable[Purchase]) -> None:
        """Where purchases share a key, it points to the one added last."""
        for batch in batches(purchases):
            rows = [
                (str(order_id), buyer, key_field(buyer, key), quantity, state, held)
                for order_id, buyer, key, quantity, state, held in batch
            ]
            self._step(rows=rows)
            queued = [purchase.quantity for purchase in batch if purchase.state == "queued"]
            self._claims += len(queued)
            self._queued += sum(queued)

    def finish(self, *, wait_ms: int) -> None:
        sale = self._sale
        self._step(
            settings=state.encode_settings(sale),
            unsold=sale.unsold,
            cursor=sale.ledger_head,
            settled=sale.settled,
            claims=self._claims,
            queued=self._queued,
            wait_ms=wait_ms,
        )
        rebuild_filter(sale.pk, winners=max(sale.stock, sale.settled + self._claims))

    def _step(self, **args: object) -> None:
        _LOAD(self._sale.pk, token=self._token, step=next(self._steps), **args)
