import time

import msgspec
from django.utils import timezone

from inventory.models import Entry
from inventory.problems import Code
from inventory.store.scripts import SaleMissing
from seckill.gate.http import JSON, Answer, Request, json_answer
from seckill.gate.runtime import Runtime


class SaleRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def show(self, request: Request) -> Answer:
        try:
            snapshot = await self._runtime.snapshots.get(request.sale_id)
        except SaleMissing:
            return await self._show_archived(request.sale_id)
        if snapshot.card.entry == Entry.CAPTCHA:
            self._runtime.puzzles.prepare()  # The crowd looks before it buys: draw meanwhile.
        # nginx may repeat this answer until the end of the second in which Redis was read.
        expires = (b"x-accel-expires", b"@%d" % (time.time() - snapshot.age_s))
        headers = [JSON, (b"cache-control", b"no-cache"), expires]
        return Answer(200, headers, msgspec.json.encode(snapshot.document()), "ok")

    async def _show_archived(self, sale_id: int) -> Answer:
        problem = await self._runtime.catalogue.explain(sale_id)
        if problem.code is not Code.ENDED:
            raise problem
        card = await self._runtime.catalogue.archived_card(sale_id)
        return json_answer(200, card.document(0, timezone.now()))
