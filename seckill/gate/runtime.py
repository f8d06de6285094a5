"""What the routes of one web process share, started and stopped with the process."""

import asyncio
import contextlib
import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings

from inventory.common.ids import new_id_generator
from inventory.live.public_sale import Snapshots
from inventory.live.reserve import Reservations
from inventory.redis.batcher import Batcher
from inventory.redis.topology import topology
from orders.settlement.trigger import SettlementTrigger
from seckill.auth.jwks import follow_keys
from seckill.gate.answer_counts import AnswerCounts
from seckill.gate.captcha import Puzzles
from seckill.gate.database import Database
from seckill.gate.eligibility import Eligibility
from seckill.gate.missing_sales import MissingSales
from seckill.gate.payments import PaymentRoutes

TIDY_INTERVAL_S = 1
ORDERS_WAIT_S = 5
FIRST_KEYS_S = 2  # How long a start waits for the identity provider.


class Runtime:
    def __init__(self) -> None:
        self.ids = new_id_generator()
        self.batcher = Batcher()
        self.trigger = SettlementTrigger()
        self.reservations = Reservations(self.batcher, self.ids, self.trigger.fire)
        self._database = Database("gate-queries")
        self.order_database = Database("orders", ORDERS_WAIT_S)
        self.missing_sales = MissingSales(self._database, self.trigger.fire)
        self.eligibility = Eligibility(self._database)
        self.snapshots = Snapshots(self.batcher)
        self.puzzles = Puzzles()
        self.payments = PaymentRoutes()
        self.scraper = ThreadPoolExecutor(1, "metrics")
        self.answer_counts = AnswerCounts(self.batcher, self._database)

    async def __aenter__(self) -> None:
        await asyncio.to_thread(topology().refresh)
        self.ids.start(wait=False)
        await self.eligibility.read_blocks()
        loops = (
            self.eligibility.follow_blocks(),
            self.batcher.follow_primaries(),
            self.answer_counts.run(),
            self.answer_counts.keep_storing(),
            self.payments.run(),
            self._tidy(),
        )
        self._tasks = [asyncio.create_task(loop) for loop in loops]
        if url := settings.SECKILL_JWKS_URL:
            has_tried = asyncio.Event()
            self._tasks.append(asyncio.create_task(follow_keys(url, has_tried)))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(has_tried.wait(), FIRST_KEYS_S)

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await self.answer_counts.store()
        await self.payments.close()
        await self.puzzles.close()
        await self.batcher.close()
        for close in (
            self.trigger.close,
            self._database.close,
            self.order_database.close,
            self.scraper.shutdown,
            self.ids.close,
        ):
            await asyncio.to_thread(close)

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_INTERVAL_S)
            self.reservations.tidy()
            self.snapshots.clear()
            # A process whose parent was killed would keep the port from the parent's successor.
            if (parent := multiprocessing.parent_process()) and not parent.is_alive():
                signal.raise_signal(signal.SIGTERM)
