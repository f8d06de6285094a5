"""Load balancers and monitors call these routes.

They have threads of their own, so they still answer while a crowd keeps all the others busy.
"""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from idgen import IdError
from inventory.common.batches import Batches, Thread
from inventory.common.errors import Code, Problem
from inventory.redis.health import require_writable
from inventory.redis.topology import topology
from seckill.gate.routing import route
from seckill.gate.runtime import Runtime
from seckill.http.messages import NO_STORE, Answer, Request, header_line, json_answer
from seckill.http.proxies import is_within, peer_of
from seckill.monitoring.scrape import render_metrics

SCRAPE_WAIT_S = 60


class HealthRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._ids, self._pusher, self._supervisor = runtime.ids, runtime.pusher, runtime.supervisor
        # All who ask at one moment share one check, so no flood can queue up before a monitor.
        self._checks = _shared(runtime.thread("readiness"), _why_no_primary_is_writable)
        self._scrapes = _shared(runtime.thread("metrics"), render_metrics)

    @route("GET", "/healthz", "/healthz")
    def alive(self, request: Request) -> Answer:
        return json_answer(200, {"status": "alive"})

    @route("GET", "/readyz", "/readyz")
    async def ready(self, request: Request) -> Answer:
        """A purchase needs an order ID, Redis and PostgreSQL."""
        if broken := self._supervisor.broken_jobs():
            raise Problem(Code.UNAVAILABLE, f"These jobs keep failing: {', '.join(broken)}.")
        try:
            self._ids.next_id()
        except IdError as error:
            raise Problem(Code.UNAVAILABLE, f"No order ID can be issued. {error}") from error
        if reason := await self._checks.ask(None):
            raise Problem(Code.UNAVAILABLE, f"Redis takes no purchase. {reason}")
        if self._pusher.is_down:
            raise Problem(Code.UNAVAILABLE, "PostgreSQL takes no purchase.")
        return json_answer(200, {"status": "ready"})

    @route("GET", "/metrics", "/metrics")
    async def metrics(self, request: Request) -> Answer:
        """This is not a view, because Django would refuse the Host that a scrape sends."""
        if not _is_monitor(request):
            raise Problem(Code.NOT_FOUND)
        body = await self._scrapes.ask(None, SCRAPE_WAIT_S)
        return Answer(200, header_line("content-type", CONTENT_TYPE_LATEST) + NO_STORE, body)


def _shared(thread: Thread, work: Callable[[], Any]) -> Batches[None, Any]:
    return Batches(thread, lambda asked: [work()] * len(asked))


def _why_no_primary_is_writable() -> str:
    reason = "No primary is known."
    for url in topology().primaries():
        try:
            require_writable(url)
        except RedisError as error:
            reason = str(error)
        else:
            return ""
    return reason


def _is_monitor(request: Request) -> bool:
    # What came through a proxy is public, however near the proxy itself is.
    if b"x-forwarded-for" in request.headers or b"forwarded" in request.headers:
        return False
    return is_within(peer_of(request), *settings.SECKILL_METRICS_NETWORKS)
