"""Step 8. A web process of Seckill itself, with the lesson's points put where they belong.

Seckill has no hooks for faults, so this file wraps two of its functions. It changes no decision.
"""

import asyncio
import functools
from typing import Any

import uvloop
from django.core.wsgi import get_wsgi_application

from inventory.common import ids
from loadtests.lesson import points
from seckill.gate.app import Gate
from seckill.gate.purchases import PurchaseRoutes
from seckill.http.listener import listen

buy, answer = PurchaseRoutes.buy, PurchaseRoutes._answer_batch
real_clock_ms = ids.system_clock_ms


@functools.wraps(buy)  # So it stays the route.
def buy_with_a_fault(routes: PurchaseRoutes, request: Any, sale_id: int) -> Any:
    if b"x-fault" not in request.headers:
        return buy(routes, request, sale_id)
    if clock_ms := points.Fault.read(request.headers[b"x-fault"]).clock_ms:
        ids.system_clock_ms = lambda: clock_ms
    return buy(routes, request, sale_id)


def answer_with_a_fault(routes: PurchaseRoutes, attempts: list[Any], decisions: list[Any]) -> None:
    """Both stores have the decisions by now, and no buyer has been told."""

    async def pass_the_points(attempt: Any, decision: Any) -> None:
        points.fault.set(points.Fault.read(attempt.request.headers[b"x-fault"]))
        try:
            await asyncio.to_thread(points.point, "stock checked")
            points.point("answer ready")
        except ConnectionAbortedError:
            attempt.request.client.abort()
        answer(routes, [attempt], [decision])

    for attempt, decision in zip(attempts, decisions, strict=True):
        if b"x-fault" in attempt.request.headers:
            ids.system_clock_ms = real_clock_ms
            routes._resume(attempt.request, pass_the_points, attempt, decision)
        else:
            answer(routes, [attempt], [decision])


def serve(port: int) -> None:
    PurchaseRoutes.buy = buy_with_a_fault  # type: ignore[method-assign, assignment]
    PurchaseRoutes._answer_batch = answer_with_a_fault  # type: ignore[method-assign, assignment]
    uvloop.run(listen(Gate(get_wsgi_application()), "127.0.0.1", port, asyncio.Event()))
