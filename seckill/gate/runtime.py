"""What the routes of one web process share, started and stopped with the process."""

import asyncio
import contextlib
import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings

from inventory.common.ids import new_id_generator
from inventory.common.supervision import Supervisor
from inventory.live.public_sale import Snapshots
from inventory.live.reserve import Reservations
from inventory.redis.batcher import Batcher
from inventory.redis.topology import MAP_LIFETIME_S, topology
from orders.settlement.trigger import SettlementTrigger
from seckill.auth import jwks
from seckill.auth.staff import find_staff
from seckill.gate.answer_counts import AnswerCounts
from seckill.gate.captcha import Puzzles
from seckill.gate.database import Database
from seckill.gate.eligibility import READ_BLOCKS_EVERY_S, Eligibility
from seckill.gate.missing_sales import MissingSales
from seckill.gate.payments import PaymentRoutes

QUERY_WAIT_S = 5
FIRST_KEYS_S = 2  # How long a start waits for the identity provider.


class Runtime:
    def __init__(self) -> None:
        self.supervisor = Supervisor()
        self.ids = new_id_generator()
        self.batcher = Batcher()
        self.trigger = SettlementTrigger()
        self.reservations = Reservations(self.batcher, self.ids, self.trigger.fire)
        self._database = Database("gate-queries")
        self.order_database = Database("orders", QUERY_WAIT_S)
        self.missing_sales = MissingSales(self._database, self.trigger.fire)
        self.eligibility = Eligibility(self._database)
        self.snapshots = Snapshots(self.batcher)
        self.puzzles = Puzzles()
        self.payments = PaymentRoutes()
        self.scraper = ThreadPoolExecutor(1, "metrics")
        self.answer_counts = AnswerCounts(self.batcher, self._database)
        keys_url = settings.SECKILL_JWKS_URL
        self._keys = jwks.KeyFetcher(keys_url) if keys_url else None
        self._staff_database = Database("staff", QUERY_WAIT_S)
        self.find_staff = self._staff_database.batched(find_staff)

    async def __aenter__(self) -> None:
        await asyncio.to_thread(topology().refresh)
        self.ids.start(wait=False)
        await self.eligibility.read_blocks()
        repeat, counts = self.supervisor.repeat, self.answer_counts
        repeat("block list", self.eligibility.read_blocks, READ_BLOCKS_EVERY_S)
        repeat("Redis primaries", self.batcher.find_primaries, MAP_LIFETIME_S / 2)
        repeat("recording payments", self.payments.record_arrived, 0)
        repeat("applying payments", self.payments.apply_recorded, 0)
        repeat("tidying", self._tidy, 1, vital=False)
        repeat("counting answers", counts.flush, 0.1, vital=False)
        repeat("charting answers", counts.chart, 1, vital=False)
        repeat("storing answers", counts.store, 1, vital=False)
        if self._keys:
            repeat(jwks.JOB, self._keys.fetch, jwks.EVERY_S)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._keys.has_tried.wait(), FIRST_KEYS_S)

    async def __aexit__(self, *_: object) -> None:
        self.supervisor.stop()
        if self._keys:
            await self._keys.close()
        await self.answer_counts.store()
        await self.payments.close()
        await self.puzzles.close()
        await self.batcher.close()
        for close in (
            self.trigger.close,
            self._database.close,
            self.order_database.close,
            self._staff_database.close,
            self.scraper.shutdown,
            self.ids.close,
        ):
            await asyncio.to_thread(close)

    async def _tidy(self) -> None:
        self.reservations.tidy()
        self.snapshots.clear()
        # A process whose parent was killed would keep the port from the parent's successor.
        if (parent := multiprocessing.parent_process()) and not parent.is_alive():
            signal.raise_signal(signal.SIGTERM)
