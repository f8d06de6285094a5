import logging
import re
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from inventory.common.errors import Code, Problem
from inventory.common.ids import ID_PATTERN
from inventory.live import SaleMissing
from seckill.api.payments import PREFIX as PAYMENTS
from seckill.bodies import MAX_BODY_BYTES, max_body_bytes, too_large
from seckill.gate.bridge import DjangoBridge
from seckill.gate.entry import EntryRoutes
from seckill.gate.headers import PREFLIGHT, CommonHeaders
from seckill.gate.health import HealthRoutes
from seckill.gate.http import Answer, Disconnected, Message, Receive, Request, Send, problem_answer
from seckill.gate.purchases import PurchaseRoutes
from seckill.gate.runtime import Runtime
from seckill.gate.sales import SaleRoutes
from seckill.providers import PROVIDERS
from seckill.startup import check_configuration

logger = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Answer]]
_SALE_PATH = re.compile(
    r"/api/v1/sales/([0-9]{1,9})"
    rf"(?:/(purchases|challenges|tickets|queue)|/purchases/({ID_PATTERN}))?/?"
)
_PAYMENT_ROUTES = {PAYMENTS + name: each.name or "payments" for name, each in PROVIDERS.items()}


class Gate:
    def __init__(self, django_application: Any) -> None:
        check_configuration()
        self._django = DjangoBridge(django_application)
        self._common_headers = CommonHeaders()
        self._runtime = runtime = Runtime()
        sales, purchases = SaleRoutes(runtime), PurchaseRoutes(runtime)
        entry, health = EntryRoutes(runtime), HealthRoutes(runtime)
        self._routes: dict[str, dict[str, Handler]] = {
            "sale": {"GET": sales.show, "HEAD": sales.show},
            "purchases": {"POST": purchases.buy},
            "result": {"GET": purchases.result},
            "challenges": {"POST": entry.challenge},
            "tickets": {"POST": entry.ticket},
            "queue": {"GET": entry.place, "PUT": entry.place, "DELETE": entry.leave},
            "/healthz": {"GET": health.alive, "HEAD": health.alive},
            "/readyz": {"GET": health.ready, "HEAD": health.ready},
            "/metrics": {"GET": health.metrics, "HEAD": health.metrics},
        }
        for name, provider in PROVIDERS.items():
            self._routes[_PAYMENT_ROUTES[PAYMENTS + name]] = {
                "POST": partial(runtime.payments.notify, provider)
            }

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._lifespan(receive, send)
            return
        started = time.monotonic()
        request = Request(scope, dict(scope["headers"]), receive)
        route = _route(request)
        common = self._common_headers.headers(request)
        try:
            length = request.length()
            if length > MAX_BODY_BYTES and length > (limit := max_body_bytes(scope["path"])):
                raise too_large(limit)
            if self._common_headers.is_preflight(request):
                answer = PREFLIGHT
            elif methods := self._routes.get(route):
                answer = await self._answer(methods, request)
                self._runtime.answer_counts.count(route, request.sale_id, answer, started)
            else:
                await self._django(request, send, common)
                return
        except Problem as problem:
            answer = problem_answer(problem)
        except Disconnected:
            return
        headers = [*answer.headers, *common, (b"content-length", b"%d" % len(answer.body))]
        await send({"type": "http.response.start", "status": answer.status, "headers": headers})
        await send({"type": "http.response.body", "body": answer.body})

    async def _answer(self, methods: dict[str, Handler], request: Request) -> Answer:
        try:
            handler = methods.get(request.scope["method"])
            if handler is None:
                raise Problem(Code.METHOD_NOT_ALLOWED, headers={"Allow": ", ".join(methods)})
            return await handler(request)
        except Problem as problem:
            return problem_answer(problem)
        except SaleMissing:
            return problem_answer(await self._runtime.missing_sales.explain(request.sale_id))
        except Disconnected:
            raise
        except Exception:
            logger.exception("The gate failed on %s", request.scope["path"])
            return problem_answer(Problem(Code.INTERNAL_ERROR))

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        async with self._runtime:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def _route(request: Request) -> str:
    """The name of a sale's route, whose IDs are put into the request. Otherwise the path."""
    path = request.scope["path"]
    match = _SALE_PATH.fullmatch(path)
    if match is None:
        return _PAYMENT_ROUTES.get(path.removesuffix("/"), path if path.startswith("/") else "/")
    sale_id, route, order_id = match.groups()
    request.sale_id, request.order_id = int(sale_id), order_id
    return route or ("result" if order_id else "sale")
