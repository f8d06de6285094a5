"""Only nginx calls these routes, with the edge's secret. deploy/edge/ is the other side."""

import hmac

from django.conf import settings

from inventory.common.errors import Code, Problem
from seckill.features.edge.gathering import Gathering
from seckill.features.edge.lending import Lender
from seckill.gate.routing import route
from seckill.gate.runtime import Runtime
from seckill.http.bodies import max_body_bytes
from seckill.http.messages import NO_STORE, Answer, Request

_HEADERS = b"content-type: application/octet-stream\r\n" + NO_STORE


class EdgeRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._lender = runtime, Lender(runtime)

    @route("POST", "/_edge/sales/{id}", "/_edge")
    async def lend(self, request: Request, sale_id: int) -> Answer:
        _require_the_secret(request)
        return Answer(200, _HEADERS, await self._lender.answer(sale_id, await request.body()))

    @route("POST", "/_edge/purchases/([0-9]{1,4})", "/_edge")
    async def buy_all(self, request: Request, count: int) -> Answer:
        _require_the_secret(request)
        body = await request.body(max_body_bytes(request.path))
        gathering = Gathering(self._runtime, request.client, body, count)
        parts = gathering.parts()
        first = await anext(parts, b"")
        if gathering.is_over:
            await parts.aclose()
            return Answer(200, _HEADERS, first)
        return Answer(200, _HEADERS, first, rest=parts)


def _require_the_secret(request: Request) -> None:
    secret = settings.SECKILL_EDGE_SECRET
    if not (secret and hmac.compare_digest(request.authorization, f"Edge {secret}".encode())):
        raise Problem(Code.NOT_FOUND)


ROUTES = [EdgeRoutes]
