"""Says which chain a sale is on. That also decides where its keys are in Redis.

A sale has a chain of its own, with the sale's ID. But the sales of a campaign share a limit, and so
they share one chain, whose ID is the campaign's with a minus sign.
"""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from inventory.database import run_sql

CHAIN = "coalesce(-campaign_id, id)"  # This is the chain of a row of inventory_sale, in SQL.
_known: ContextVar[Mapping[int, int]] = ContextVar("known", default={})  # noqa: B039


def chain_of(sale_id: int) -> int:
    """A draft can change its campaign, so nothing is remembered outside `knowing`."""
    if chain := _known.get().get(sale_id):
        return chain
    found = run_sql(f"SELECT {CHAIN} FROM inventory_sale WHERE id = %s", [sale_id])
    return found[0][0] if found else sale_id


def chains_of(sales: Iterable[Any]) -> dict[int, int]:
    return {sale.pk: sale.chain for sale in sales}


def one_of_each_chain(sales: Iterable[Any]) -> list[Any]:
    return list({sale.chain: sale for sale in sales}.values())


@contextlib.contextmanager
def knowing(chains: Mapping[int, int]) -> Iterator[None]:
    """Meanwhile, the chains of these sales take no query. They are given by the sales' IDs."""
    before = _known.set({**_known.get(), **chains})
    try:
        yield
    finally:
        _known.reset(before)


class GateChains:
    """The gate cannot wait for PostgreSQL to say which chain a sale is on.

    It takes a sale to be on its own until Redis lacks it there. gate/missing_sales.py then asks.
    """

    def __init__(self) -> None:
        self.in_campaigns: dict[int, int] = {}
        self._moved_at: dict[int, float] = {}

    def learn(self, in_campaigns: dict[int, int]) -> None:
        moved = {sale_id for sale_id, _ in self.in_campaigns.items() ^ in_campaigns.items()}
        self._moved_at |= dict.fromkeys(moved, time.monotonic())
        self.in_campaigns = in_campaigns

    def has_moved(self, sale_id: int, *, since: float) -> bool:
        return self._moved_at.get(sale_id, -math.inf) >= since


gate_chains = GateChains()
