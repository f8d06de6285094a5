"""Every open page polls this route for a sale's state and the units that are left."""

import time

import msgspec
from django.utils import timezone

from inventory.common.errors import Code
from inventory.live import SaleMissing
from seckill.api.public import PublicSaleSerializer
from seckill.gate.routing import SALE, Outcome, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import JSON, Answer, Request, json_answer

REPEAT_FOR_S = 0.005  # Every open page polls this, and only its clock changes so quickly.
_HEADERS = JSON + b"cache-control: no-cache\r\nx-accel-expires: @%d\r\n"


class SaleRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._latest: tuple[int, float, Answer | None] = 0, 0, None

    @route(
        "GET", SALE, "sale", operation_id="sales_retrieve", responses=PublicSaleSerializer, auth=[]
    )
    def show(self, request: Request, sale_id: int) -> Outcome:
        """At most 1 s old."""
        latest_id, made_at, answer = self._latest
        if answer and latest_id == sale_id and time.monotonic() < made_at + REPEAT_FOR_S:
            return answer
        return self._show_afresh(sale_id)

    async def _show_afresh(self, sale_id: int) -> Answer:
        asked_at, missing = time.monotonic(), self._runtime.missing_sales
        try:
            snapshot = await self._runtime.snapshots.get(sale_id)
        except SaleMissing:
            if await missing.was_sought_elsewhere(sale_id, since=asked_at):
                return await self._show_afresh(sale_id)
            return await self._show_archived(sale_id)
        # nginx may repeat this answer until the end of the second in which Redis was read.
        headers = _HEADERS % (time.time() - snapshot.age_s)
        answer = Answer(200, headers, msgspec.json.encode(snapshot.document()))
        self._latest = sale_id, time.monotonic(), answer
        return answer

    async def _show_archived(self, sale_id: int) -> Answer:
        problem = self._runtime.missing_sales.explain(sale_id)
        if problem.code is not Code.ENDED:
            raise problem
        sale, remaining = await self._runtime.missing_sales.archived_sale(sale_id)
        return json_answer(200, sale.document(remaining, timezone.now()))
