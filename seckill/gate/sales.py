import time

import msgspec
from django.utils import timezone

from inventory.common.errors import Code
from inventory.live import SaleMissing
from inventory.models import Entry
from seckill.gate.http import JSON, Answer, Request, json_answer
from seckill.gate.runtime import Runtime

REPEAT_FOR_S = 0.005  # Every open page polls this, and only its clock changes so quickly.
_HEADERS = JSON + b"cache-control: no-cache\r\nx-accel-expires: @%d\r\n"


class SaleRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._latest: tuple[int, float, Answer | None] = 0, 0, None

    async def show(self, request: Request) -> Answer:
        sale_id, made_at, answer = self._latest
        if answer and sale_id == request.sale_id and time.monotonic() < made_at + REPEAT_FOR_S:
            return answer
        try:
            snapshot = await self._runtime.snapshots.get(request.sale_id)
        except SaleMissing:
            return await self._show_archived(request.sale_id)
        if snapshot.sale.entry == Entry.CAPTCHA:
            self._runtime.puzzles.prepare()  # The crowd looks before it buys: draw meanwhile.
        # nginx may repeat this answer until the end of the second in which Redis was read.
        headers = _HEADERS % (time.time() - snapshot.age_s)
        answer = Answer(200, headers, msgspec.json.encode(snapshot.document()))
        self._latest = request.sale_id, time.monotonic(), answer
        return answer

    async def _show_archived(self, sale_id: int) -> Answer:
        problem = await self._runtime.missing_sales.explain(sale_id)
        if problem.code is not Code.ENDED:
            raise problem
        sale = await self._runtime.missing_sales.archived_sale(sale_id)
        return json_answer(200, sale.document({}, timezone.now()))
