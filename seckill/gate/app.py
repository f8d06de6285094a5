"""The gate finds a request's route, and hands what is not its own to Django.

A route that must wait is run in a task. Whatever a route raises becomes an answer here, and every
answer is counted.
"""

import asyncio
import functools
import logging
import re
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

import msgspec

from inventory.common.errors import Code, Problem
from inventory.common.features import collect
from inventory.common.ids import ID_PATTERN
from inventory.common.supervision import Supervisor
from inventory.live import SaleMissing
from seckill.gate.health import HealthRoutes
from seckill.gate.orders import OrderRoutes
from seckill.gate.pages import PageRoutes
from seckill.gate.payments import PaymentRoutes
from seckill.gate.purchases import PurchaseRoutes
from seckill.gate.routing import Outcome, handlers_of
from seckill.gate.runtime import Runtime
from seckill.gate.sale_state import SaleRoutes
from seckill.gate.sign_in_status import SignInRoutes
from seckill.http.bodies import MAX_BODY_BYTES, max_body_bytes, too_large
from seckill.http.headers import PREFLIGHT
from seckill.http.messages import Answer, Request, SendAnswer, path_of, problem_answer
from seckill.http.request_ids import id_for, new_id
from seckill.management.startup import check_configuration

logger = logging.getLogger(__name__)

MAX_REMEMBERED_PATHS, MAX_REMEMBERED_PATH = 4096, 200
_CORE_ROUTES = [
    HealthRoutes,
    OrderRoutes,
    PageRoutes,
    PaymentRoutes,
    PurchaseRoutes,
    SaleRoutes,
    SignInRoutes,
]


def route_classes() -> list[Any]:
    return _CORE_ROUTES + collect("routes", "ROUTES")


class _Route(msgspec.Struct):
    name: str  # The metrics count answers under it. Django's routes have none.
    handlers: dict[bytes, Callable[..., Outcome]]  # Each is called with the request and the `ids`.
    ids: tuple[int, ...] = ()  # The numbers in the path.
    sale_id: int = 0


class Gate:
    def __init__(self, django_application: Any) -> None:
        check_configuration()
        self.runtime = runtime = Runtime(django_application, self)
        self._django, self._headers = runtime.django, runtime.headers
        self.common_headers = self._headers.lines
        self._count = runtime.answer_counts.count
        self._routes = _routes(runtime)
        self._remembered: dict[bytes, _Route] = {}  # By path. Most targets are only that.

    def running(self) -> AbstractAsyncContextManager[Supervisor]:
        return self.runtime.running()

    def note_full(self) -> None:
        self.runtime.payments.delay_expiry()  # A payment may be among those who cannot connect.

    def answer(self, request: Request, reply: SendAnswer) -> Answer | None:
        given_id = request.headers.get(b"x-request-id")
        request.id = id_for(given_id) if given_id else new_id()
        request.started, request.reply = time.monotonic(), reply
        route = self._remembered.get(request.target) or self._route_of(request)
        handler = route.handlers.get(request.method)
        if handler is None or request.has_more or len(request.received) > MAX_BODY_BYTES:
            return self._run(request, route, self._unusual, (request, route))
        return self._run(request, route, handler, (request, *route.ids))

    def resume(self, request: Request, step: Callable[..., Outcome], *args: Any) -> None:
        """Runs a later step of a request's route, and sends the answer if that gives one."""
        if answer := self._run(request, self._route_of(request), step, args):
            request.reply(answer)

    def _route_of(self, request: Request) -> _Route:
        path = request.target.partition(b"?")[0]
        route = self._remembered.get(path) or self._find_route(path)
        if len(self._remembered) == MAX_REMEMBERED_PATHS:
            self._remembered.clear()
        if len(path) <= MAX_REMEMBERED_PATH:
            self._remembered[path] = route
        return route

    def _find_route(self, target: bytes) -> _Route:
        path = path_of(target)
        for pattern, route in self._routes:
            if found := pattern.fullmatch(path):
                ids = tuple(map(int, found.groups()))
                sale_id = int(found.groupdict().get("sale", 0))
                return _Route(route.name, route.handlers, ids, sale_id)
        return _Route("", {})

    def _unusual(self, request: Request, route: _Route) -> Outcome:
        """Takes a request that is not the gate's, or whose body is large or still on its way."""
        length = request.length()
        if length > MAX_BODY_BYTES and length > (limit := max_body_bytes(request.path)):
            raise too_large(limit)
        if handler := route.handlers.get(request.method):
            return handler(request, *route.ids)
        if request.method == b"OPTIONS" and self._headers.is_preflight(request):
            return PREFLIGHT
        if route.name:
            allowed = b", ".join(sorted(route.handlers)).decode()
            raise Problem(Code.METHOD_NOT_ALLOWED, headers={"Allow": allowed})
        return self._django.answer(request)

    def _run(self, request: Request, route: _Route, step: Any, args: tuple) -> Answer | None:
        """Runs one step of a route. Returns the answer, or None if another step will follow."""
        try:
            outcome = step(*args)
        except Problem as problem:
            outcome = problem_answer(problem)
        except SaleMissing:
            outcome = self._explain_missing(request, route)
        except (Exception, asyncio.CancelledError):
            fields = {"request_id": request.id.decode()}
            logger.exception("The gate failed on %s", request.path, extra={"fields": fields})
            outcome = problem_answer(Problem(Code.INTERNAL_ERROR))
        if outcome is None:
            return None
        if type(outcome) is not Answer:
            resume = functools.partial(self.resume, request, asyncio.Task.result)
            asyncio.create_task(outcome).add_done_callback(resume)
            return None
        if route.name and outcome is not PREFLIGHT:
            self._count(route.name, route.sale_id, outcome.outcome, request.started)
        return outcome

    async def _explain_missing(self, request: Request, route: _Route) -> Outcome:
        missing = self.runtime.missing_sales
        if await missing.was_sought_elsewhere(route.sale_id, since=request.started):
            request.started = time.monotonic()
            return route.handlers[request.method](request, *route.ids)
        return problem_answer(missing.explain(route.sale_id))


def _routes(runtime: Runtime) -> list[tuple[re.Pattern[str], _Route]]:
    by_path: dict[str, _Route] = {}
    for routes in route_classes():
        for handler in handlers_of(routes(runtime)):
            method, path, name, _openapi = handler.route
            handlers = by_path.setdefault(path, _Route(name, {})).handlers
            handlers[method.encode()] = handler
            if method == "GET":
                handlers[b"HEAD"] = handler
    return [(_pattern_of(path), route) for path, route in by_path.items()]


def _pattern_of(path: str) -> re.Pattern[str]:
    of_a_sale = path.replace("sales/{id}", "sales/(?P<sale>[0-9]{1,9})")
    return re.compile(re.sub(r"\{\w*id\}", f"({ID_PATTERN})", of_a_sale))
