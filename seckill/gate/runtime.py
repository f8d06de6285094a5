"""The runtime has what the routes of one web process share, and keeps those things current."""

import asyncio
import contextlib
import multiprocessing
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from django.conf import settings

from inventory.common.batches import Batches, Thread
from inventory.common.ids import new_id_generator
from inventory.common.rates import Rate
from inventory.common.supervision import Supervisor
from inventory.journal import pusher
from inventory.live.public_sale import Snapshots
from inventory.live.reserve import Reservations
from inventory.redis.batcher import Batcher
from inventory.redis.topology import MAP_LIFETIME_S, topology
from orders import heartbeats
from orders.payments.intake import Intake
from orders.payments.receivers import REPORT_EVERY_S
from seckill.auth import jwks
from seckill.auth.staff import find_staff
from seckill.gate.eligibility import COMPARE_CLAIMS_EVERY_S, READ_BLOCKS_EVERY_S, Eligibility
from seckill.gate.missing_sales import MissingSales
from seckill.gate.trigger import SettlementTrigger
from seckill.http.bridge import DjangoBridge
from seckill.http.headers import CommonHeaders
from seckill.http.large_bodies import LargeBodies
from seckill.middleware.counters import CrowdLimit
from seckill.monitoring.answer_counts import AnswerCounts

ORDER_READS = Rate.parse("30/s")
PATIENCE_S = 2  # A start or a stop waits this long for PostgreSQL, or for the identity provider.


class Runtime:
    def __init__(self, django_application: Any, gate: Any) -> None:
        self.gate = gate  # A route may call its `answer` and its `resume`.
        self.purchases: Any = None  # The purchase's routes put themselves here.
        # A feature adds to these two what it must do each second, and close at the end.
        self.each_second: list[Callable[[], None]] = []
        self.at_the_end: list[Callable[[], Awaitable[None]]] = []
        self._threads: list[Thread] = []
        chores = self.thread("chores")
        self.supervisor = Supervisor()
        self.ids = new_id_generator()
        self.pusher = pusher.Pusher()
        self.batcher = Batcher(self.pusher.wait_for_turn)
        self.trigger = SettlementTrigger()
        self.reservations = Reservations(self.batcher, self.pusher, self.trigger.fire, self.ids)
        self.missing_sales = MissingSales(chores, self.trigger.fire)
        self.eligibility = Eligibility(chores)
        self.snapshots = Snapshots(self.batcher)
        self.payments = Intake(self.thread)
        self.payment_bodies = LargeBodies(on_crowding_out=self.payments.delay_expiry)
        self.answer_counts = AnswerCounts(self.batcher, chores)
        self.django = DjangoBridge(
            django_application, Batches(self.thread("staff"), find_staff).ask
        )
        self.headers = CommonHeaders()
        self._rates = self.thread("rates")
        self.order_reads = self.crowd_limit("orders", ORDER_READS)
        self.reading = self.thread("reading")  # Buyers read their orders and entries on it.

    def crowd_limit(self, group: str, rate: Rate) -> CrowdLimit:
        limit = CrowdLimit(self._rates, group, rate)
        self.each_second.append(limit.start_next_second)
        return limit

    def thread(self, name: str) -> Thread:
        """A new thread for blocking work, which ends with the process."""
        self._threads.append(Thread(name))
        return self._threads[-1]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Supervisor]:
        await asyncio.to_thread(topology().refresh)
        self.ids.start(wait=False)
        with contextlib.suppress(TimeoutError):
            reads = self.eligibility.read_blocks(), self.eligibility.compare_claims()
            await asyncio.wait_for(asyncio.gather(*reads), PATIENCE_S)
        repeat, counts = self.supervisor.repeat, self.answer_counts
        repeat("block list", self.eligibility.read_blocks, READ_BLOCKS_EVERY_S)
        repeat("buyers' claim", self.eligibility.compare_claims, COMPARE_CLAIMS_EVERY_S)
        repeat("journal", self.pusher.tick, pusher.TICK_S)
        repeat("Redis primaries", self.batcher.find_primaries, MAP_LIFETIME_S / 2)
        repeat("payment progress", self.payments.report_progress, REPORT_EVERY_S)
        show_life = partial(asyncio.to_thread, heartbeats.record, heartbeats.WEB)
        repeat("heartbeat", show_life, heartbeats.INTERVAL_S, vital=False)
        repeat("tidying", self._tidy, 1, vital=False)
        repeat("counting answers", counts.flush, 0.1, vital=False)
        repeat("charting answers", counts.chart, 1, vital=False)
        repeat("storing answers", counts.store, 1, vital=False)
        if url := settings.SECKILL_JWKS_URL:
            keys = jwks.KeyFetcher(url)
            repeat(jwks.JOB, keys.fetch_if_due, jwks.TICK_S)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(keys.has_tried.wait(), PATIENCE_S)
        try:
            yield self.supervisor
        finally:
            await self._stop()

    async def _stop(self) -> None:
        self.supervisor.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.answer_counts.store(), PATIENCE_S)
        await self.payments.close()
        for finish in self.at_the_end:
            await finish()
        await self.batcher.close()
        await self.pusher.close()
        for close in (self.trigger.close, *(each.close for each in self._threads), self.ids.close):
            await asyncio.to_thread(close)

    async def _tidy(self) -> None:
        for tidy in self.each_second:
            tidy()
        self.reservations.tidy()
        self.snapshots.clear()
        # A process whose parent was killed would keep the port from the parent's successor.
        if (parent := multiprocessing.parent_process()) and not parent.is_alive():
            signal.raise_signal(signal.SIGTERM)
