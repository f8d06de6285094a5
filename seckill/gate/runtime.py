"""What the routes of one web process share, started and stopped with the process."""

import asyncio
import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

from inventory.ids import new_id_generator
from inventory.reservation import Reservations
from inventory.store.lanes import Lanes
from inventory.store.shards import shards
from seckill.entry.captcha import Puzzles
from seckill.gate.catalogue import Catalogue
from seckill.gate.doorbell import Doorbell
from seckill.gate.snapshots import Snapshots
from seckill.gate.tally import Tally

TIDY_INTERVAL_S = 1


class Runtime:
    def __init__(self) -> None:
        self.ids = new_id_generator()
        self.lanes = Lanes()
        self.doorbell = Doorbell()
        self.reservations = Reservations(self.lanes, self.ids, self.doorbell.ring)
        self.catalogue = Catalogue(self.doorbell.ring)
        self.snapshots = Snapshots(self.lanes)
        self.puzzles = Puzzles()
        self.scraper = ThreadPoolExecutor(1, "metrics")
        self.tally = Tally(self.lanes)

    async def __aenter__(self) -> None:
        await asyncio.to_thread(shards().refresh)
        self.ids.start(wait=False)
        loops = (self.lanes.follow_primaries(), self.tally.run(), self._tidy())
        self._tasks = [asyncio.create_task(loop) for loop in loops]

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await self.puzzles.close()
        await self.lanes.close()
        for close in (
            self.doorbell.close,
            self.catalogue.close,
            self.scraper.shutdown,
            self.ids.close,
        ):
            await asyncio.to_thread(close)

    async def _tidy(self) -> None:
        while True:
            await asyncio.sleep(TIDY_INTERVAL_S)
            self.reservations.flags.forget_old()
            self.snapshots.clear()
            # A process whose parent was killed would keep the port from the parent's successor.
            if (parent := multiprocessing.parent_process()) and not parent.is_alive():
                signal.raise_signal(signal.SIGTERM)
