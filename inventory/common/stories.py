"""Each step in an order's life is logged with its ID, so that a search for the ID tells its story.

A line names many orders, so that a crowd of winners is not slowed by a line for each.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextvars import ContextVar

logger = logging.getLogger("seckill.orders")

ORDERS_PER_LINE = 50
request_id: ContextVar[str] = ContextVar("request_id", default="")  # It is set while Django runs.


def tell(step: str, order_ids: Sequence[int], request_ids: Sequence[bytes] = ()) -> None:
    """`request_ids` has the request that took each of the orders through this step."""
    for first in range(0, len(order_ids), ORDERS_PER_LINE):
        part = slice(first, first + ORDERS_PER_LINE)
        fields = {"orders": list(map(str, order_ids[part]))}
        if request_ids:
            fields["request_ids"] = list(map(bytes.decode, request_ids[part]))
        logger.info(step, extra={"fields": fields})


class Teller:
    """Gathers the steps that the gate's requests take in one turn of the event loop."""

    def __init__(self) -> None:
        self._steps: dict[str, list[tuple[int, bytes]]] = {}

    def note(self, step: str, order_id: int, request_id: bytes) -> None:
        if step not in self._steps:
            self._steps[step] = []
            asyncio.get_running_loop().call_soon(self._tell, step)
        self._steps[step].append((order_id, request_id))

    def _tell(self, step: str) -> None:
        order_ids, request_ids = zip(*self._steps.pop(step), strict=True)
        tell(step, order_ids, request_ids)
