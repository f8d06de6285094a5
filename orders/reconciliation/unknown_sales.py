"""Sales that only Redis has, as after a restore of PostgreSQL. Nothing of theirs can be pushed.

A sale reaches Redis only after its row is committed, and leaves Redis before its row is deleted.
So one that is seen in Redis, and then not found in PostgreSQL, is no race. A draft counts as not
found: the backup may be older than its publication.
"""

import logging
from typing import Any

from inventory.database import skip_ids
from inventory.journal.chains import knowing
from inventory.live import records, state
from inventory.models import Sale
from inventory.redis.topology import topology
from orders.reconciliation.losses import keep_lost_orders

logger = logging.getLogger(__name__)

_CLOSED = "seckill:unknown_sales"  # A set of IDs, for the metric.


class Search:
    """Walks over each primary's keys, a fixed number at a time, and starts again at the end."""

    def __init__(self) -> None:
        self._cursors: dict[str, int] = {}

    def step(self, primary: str) -> dict[int, int]:
        """Gives the chain of each unknown sale, by which its keys are found."""
        self._cursors[primary], found = state.scan_sales(primary, self._cursors.get(primary, 0))
        known = Sale.objects.published().only("campaign", "archived_at").in_bulk(dict(found))
        for sale_id, chain in found:
            sale = known.get(sale_id)
            if sale and (sale.archived_at or sale.chain != chain):
                with knowing({sale_id: chain}):
                    state.drop(sale_id)  # An older copy of Redis has brought it back.
                if sale.archived_at and sale.chain < 0:
                    state.drop_campaign(sale.chain)
        return {sale_id: chain for sale_id, chain in found if sale_id not in known}

    def whole_walk(self) -> dict[int, int]:
        topology().refresh()
        found = {}
        for primary in topology().primaries():
            found.update(self.step(primary))
            while self._cursors[primary]:
                found.update(self.step(primary))
        return found


def is_unknown(sale_id: int) -> bool:
    return state.exists(sale_id) and not Sale.objects.published().filter(pk=sale_id).exists()


def close(sale_id: int) -> None:
    """The sale becomes a 404, and its ID is never used again. Its purchases are kept."""
    if state.close(sale_id) and topology().client(_CLOSED).sadd(_CLOSED, sale_id):
        skip_ids(Sale, through=sale_id)
        if any(records.accepted_purchases(sale_id)):
            keep_lost_orders(sale_id)
        logger.error("Sale %s is in Redis but not in PostgreSQL, and was closed", sale_id)


def remove(sale_id: int) -> None:
    state.drop(sale_id)
    topology().client(_CLOSED).srem(_CLOSED, sale_id)


def count() -> int:
    size: Any = topology().client(_CLOSED).scard(_CLOSED)
    return size
