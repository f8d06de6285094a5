"""The routes for load balancers and monitors."""

import asyncio

from django.conf import settings
from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from idgen import IdError
from inventory.common.errors import Code, Problem
from inventory.redis.health import require_writable
from inventory.redis.topology import topology
from seckill.gate.http import NO_STORE, Answer, Request, header_line, json_answer
from seckill.gate.proxies import is_within, peer_of
from seckill.gate.runtime import Runtime
from seckill.monitoring.scrape import render_metrics


class HealthRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._ids = runtime.ids
        self._supervisor = runtime.supervisor
        self._scraper = runtime.scraper
        self._check: asyncio.Task[str] | None = None

    async def alive(self, request: Request) -> Answer:
        return json_answer(200, {"status": "alive"})

    async def ready(self, request: Request) -> Answer:
        """A purchase needs an order ID and Redis. It does not need PostgreSQL."""
        if broken := self._supervisor.broken_jobs():
            raise Problem(Code.UNAVAILABLE, f"These jobs keep failing: {', '.join(broken)}.")
        try:
            self._ids.next_id()
        except IdError as error:
            raise Problem(Code.UNAVAILABLE, f"No order ID can be issued. {error}") from error
        # Whoever asks during a check shares it, so a flood cannot queue up in front of a monitor.
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(asyncio.to_thread(_why_no_primary_is_writable))
        if reason := await asyncio.shield(self._check):
            raise Problem(Code.UNAVAILABLE, f"Redis takes no purchase. {reason}")
        return json_answer(200, {"status": "ready"})

    async def metrics(self, request: Request) -> Answer:
        """Here and not in Django, which would refuse the Host that a scrape sends."""
        if not _is_monitor(request):
            raise Problem(Code.NOT_FOUND)
        body = await asyncio.wrap_future(self._scraper.submit(render_metrics))
        return Answer(200, header_line("content-type", CONTENT_TYPE_LATEST) + NO_STORE, body)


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
