"""Step 8. A web process of Seckill itself, with the lesson's points put where they belong.

Seckill has no hooks for faults, so this file wraps two of its functions. It changes no decision.
"""

import asyncio
import functools
from typing import cast

import uvloop
from django.core.wsgi import get_wsgi_application

from inventory.common import ids
from inventory.live.reserve import Decision
from loadtests.lesson import points
from seckill.gate.app import Gate
from seckill.gate.purchases import Purchase, PurchaseRoutes
from seckill.gate.routing import Outcome
from seckill.http.connection import Connection
from seckill.http.listener import listen
from seckill.http.messages import Request

buy, answer = PurchaseRoutes.buy, PurchaseRoutes._answer_batch
real_clock_ms = ids.system_clock_ms


@functools.wraps(buy)  # So it stays the route.
def buy_with_a_fault(routes: PurchaseRoutes, request: Request, sale_id: int) -> Outcome:
    if b"x-fault" not in request.headers:
        return buy(routes, request, sale_id)
    if clock_ms := points.Fault.read(request.headers[b"x-fault"]).clock_ms:
        ids.system_clock_ms = lambda: clock_ms
    return buy(routes, request, sale_id)


def answer_with_a_fault(
    routes: PurchaseRoutes, attempts: list[Purchase], decisions: list[Decision]
) -> None:
    """Both stores have the decisions by now, and no buyer has been told."""

    async def pass_the_points(request: Request, attempt: Purchase, decision: Decision) -> None:
        points.fault.set(points.Fault.read(request.headers[b"x-fault"]))
        try:
            await asyncio.to_thread(points.point, "stock checked")
            points.point("answer ready")
        except ConnectionAbortedError:
            cast(Connection, request.client).abort()
        answer(routes, [attempt], [decision])

    for attempt, decision in zip(attempts, decisions, strict=True):
        request = attempt.caller.whole()
        if b"x-fault" in request.headers:
            ids.system_clock_ms = real_clock_ms
            routes._resume(request, pass_the_points, request, attempt, decision)
        else:
            answer(routes, [attempt], [decision])


def serve(port: int) -> None:
    PurchaseRoutes.buy = buy_with_a_fault  # type: ignore[method-assign, assignment]
    PurchaseRoutes._answer_batch = answer_with_a_fault  # type: ignore[method-assign, assignment]
    uvloop.run(listen(Gate(get_wsgi_application()), "127.0.0.1", port, asyncio.Event()))
