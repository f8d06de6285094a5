"""The gate: it finds a request's route, and hands what is not its own to Django.

A route may run without a task, so it awaits only futures. One that needs a task, as for
`asyncio.timeout`, starts its own.
"""

import asyncio
import contextlib
import functools
import logging
import re
import time
from collections.abc import Awaitable, Callable, Collection
from typing import Any, NamedTuple

from msgspec.structs import replace

from inventory.common.errors import Code, Problem
from inventory.common.ids import ID_PATTERN
from inventory.live import SaleMissing
from inventory.live.reserve import Wanted
from seckill.api.payments import PREFIX as PAYMENTS
from seckill.api.payments import PaymentFactsSerializer
from seckill.bodies import MAX_BODY_BYTES, max_body_bytes, too_large
from seckill.gate.bridge import DjangoBridge
from seckill.gate.entry import EntryRoutes
from seckill.gate.headers import PREFLIGHT, CommonHeaders
from seckill.gate.health import HealthRoutes
from seckill.gate.http import Answer, Disconnected, Request, header_line, path_of, problem_answer
from seckill.gate.orders import FILTERS, OrderRoutes
from seckill.gate.purchases import PurchaseRoutes
from seckill.gate.runtime import Runtime
from seckill.gate.sales import SaleRoutes
from seckill.gate.shared import SharedRoutes
from seckill.ignored import HEADER, ignored_names
from seckill.providers import PROVIDERS
from seckill.startup import check_configuration

logger = logging.getLogger(__name__)

Handler = Callable[[Request], Awaitable[Answer]]
MAX_REMEMBERED_PATH = 200
_SALE = "/api/v1/sales/(?P<sale>[0-9]{1,9})"
_ORDER = f"(?P<order>{ID_PATTERN})"


class _Takes:
    """The filters and fields that a route reads."""

    def __init__(self, filters: Collection[str] = (), fields: Collection[str] = ()) -> None:
        self._filters = filters
        self._fields = fields if isinstance(fields, dict) else dict.fromkeys(fields)
        self._remembered = functools.lru_cache(1024)(self._header)  # A crowd sends a few bodies.

    def header(self, query: bytes, body: bytearray) -> bytes:
        is_short = len(query) + len(body) <= MAX_REMEMBERED_PATH
        return (self._remembered if is_short else self._header)(query, bytes(body))

    def _header(self, query: bytes, body: bytes) -> bytes:
        names = ignored_names(query, self._filters, body, self._fields)
        return header_line(HEADER, names) if names else b""


class _Route(NamedTuple):
    name: str  # For metrics. Django's own routes have none.
    handlers: dict[bytes, Handler]
    takes: "_Takes | None" = None  # None for a route that need not name what it ignores.
    sale_id: int = 0
    order_id: str = ""


class Gate:
    def __init__(self, django_application: Any) -> None:
        check_configuration()
        self.runtime = runtime = Runtime()
        self._django = DjangoBridge(django_application, runtime.find_staff)
        self._headers = CommonHeaders()
        self.common_headers = self._headers.lines
        self._count = runtime.answer_counts.count
        self._routes = _routes(runtime, SharedRoutes(self._django))
        self._remembered_route = functools.lru_cache(4096)(self._find_route)

    async def answer(self, request: Request) -> Answer:
        """Raises only Disconnected."""
        started, (path, _, query) = time.monotonic(), request.target.partition(b"?")
        find = self._remembered_route if len(path) <= MAX_REMEMBERED_PATH else self._find_route
        name, handlers, takes, request.sale_id, request.order_id = find(path)
        may_be_large = request.has_more or len(request.received) > MAX_BODY_BYTES
        try:
            if may_be_large:
                _check_length(request)
            handler = handlers.get(request.method) or self._fallback(request, name, handlers)
            answer = await handler(request)
            if answer.status < 400 and takes and (query or request.received or request.has_more):
                if request.has_more:  # The route takes no body, and has not waited for this one.
                    with contextlib.suppress(Problem):
                        await request.body()
                if ignored := takes.header(query, request.received):
                    answer = replace(answer, headers=answer.headers + ignored, written_for=None)
        except Problem as problem:
            answer = problem_answer(problem)
        except SaleMissing:
            answer = problem_answer(await self.runtime.missing_sales.explain(request.sale_id))
        except Disconnected:
            raise
        except Exception:
            logger.exception("The gate failed on %s", request.path)
            answer = problem_answer(Problem(Code.INTERNAL_ERROR))
        if may_be_large:
            request.received.clear()  # An idle connection would otherwise keep it in memory.
        if name and answer is not PREFLIGHT:
            self._count(name, request.sale_id, answer.outcome, started)
        return answer

    def _find_route(self, target: bytes) -> _Route:
        path = path_of(target)
        for pattern, route in self._routes:
            if found := pattern.fullmatch(path):
                ids = found.groupdict()
                return route._replace(
                    sale_id=int(ids.get("sale", 0)), order_id=ids.get("order", "")
                )
        return _Route("", {})

    def _fallback(self, request: Request, name: str, handlers: dict[bytes, Handler]) -> Handler:
        if request.method == b"OPTIONS" and self._headers.is_preflight(request):
            return _preflight
        if name:
            allowed = b", ".join(handlers).decode()
            raise Problem(Code.METHOD_NOT_ALLOWED, headers={"Allow": allowed})
        return self._django.answer


def _routes(runtime: Runtime, shared: SharedRoutes) -> list[tuple[re.Pattern[str], _Route]]:
    def reads(handler: Handler) -> dict[bytes, Handler]:
        return {b"GET": handler, b"HEAD": handler}

    def in_task(handler: Any) -> Handler:
        return lambda request: asyncio.create_task(handler(request))

    sales, purchases, orders = SaleRoutes(runtime), PurchaseRoutes(runtime), OrderRoutes(runtime)
    entry, health = EntryRoutes(runtime), HealthRoutes(runtime)
    queue = {b"GET": entry.place, b"PUT": entry.place, b"DELETE": entry.leave}
    nothing, purchase = _Takes(), _Takes(["ticket"], Wanted._fields)
    solution = _Takes(fields=["challenge_id", "answer"])
    callback = _Takes(fields={"type": None, "data": dict(PaymentFactsSerializer().fields)})
    table: list[Any] = [
        (f"{_SALE}/purchases/{_ORDER}/?", "result", {b"GET": purchases.result}, nothing),
        (f"/api/v1/orders/{_ORDER}/?", "order", reads(orders.show), nothing),
        (f"{_SALE}/purchases/?", "purchases", {b"POST": purchases.buy}, purchase),
        (f"{_SALE}/?", "sale", reads(sales.show), nothing),
        (f"{_SALE}/challenges/?", "challenges", {b"POST": in_task(entry.challenge)}, nothing),
        (f"{_SALE}/tickets/?", "tickets", {b"POST": entry.ticket}, solution),
        (f"{_SALE}/queue/?", "queue", queue, nothing),
        ("/api/v1/orders/?", "orders", reads(orders.list), _Takes(FILTERS)),
        ("/api/v1/sales/?", "", reads(shared.list_of_sales), None),
        ("/", "", reads(shared.first_page), None),
        ("/sales/[0-9]{1,9}/", "", reads(shared.sale_page), None),
        ("/static/.*", "", reads(shared.static_file), None),
        ("/healthz", "/healthz", reads(health.alive), None),
        ("/readyz", "/readyz", reads(health.ready), None),
        ("/metrics", "/metrics", reads(health.metrics), None),
    ]
    for path, provider in PROVIDERS.items():
        handlers = {b"POST": functools.partial(runtime.payments.notify, provider)}
        takes = None if provider.name else callback  # A provider's own format has many more fields.
        table.append((f"{PAYMENTS}{path}/?", provider.name or "payments", handlers, takes))
    return [(re.compile(pattern), _Route(*route)) for pattern, *route in table]


def _check_length(request: Request) -> None:
    length = request.length()
    if length > MAX_BODY_BYTES and length > (limit := max_body_bytes(request.path)):
        raise too_large(limit)


async def _preflight(request: Request) -> Answer:
    return PREFLIGHT
