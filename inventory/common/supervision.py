"""Background work must go on whatever goes wrong in it, since no user is there to retry it.

A web process repeats its chores under a `Supervisor`. Beat and the workers run each of their jobs
inside `surviving`. Either way, a failure is logged and counted, and the work is tried again. The
counts are kept in Redis, since only web processes are scraped for metrics.
"""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator

import redis
from django.db import Error, connection
from kombu.exceptions import OperationalError as BrokerError

from inventory.redis.topology import topology

logger = logging.getLogger(__name__)

RETRY_S = 0.5
LOG_AGAIN_AFTER_S = 5
MAX_FAILURES_IN_A_ROW = 3
_COUNTS = "seckill:failures"  # This Redis hash counts the failures of each job.
_last_logged: dict[str, tuple[str, float]] = {}


def report_failure(job: str, error: Exception, *, sale_id: int | None = None) -> None:
    """Log and count a failure. A store's error gets one line, and a bug gets a traceback."""
    is_of_a_store = isinstance(error, Error | redis.RedisError | BrokerError)
    subject = f"{job} of sale {sale_id}" if sale_id else job
    cause = str(error).partition("\n")[0]  # PostgreSQL goes on to quote the row, secrets included.
    last_cause, logged_at = _last_logged.get(subject, (None, 0.0))
    if cause != last_cause or time.monotonic() > logged_at + LOG_AGAIN_AFTER_S:
        _last_logged[subject] = cause, time.monotonic()
        logger.error("%s failed: %s", subject, cause, exc_info=None if is_of_a_store else error)
    # A Redis that is down has an alert of its own, and asking it again would only wait again.
    if not isinstance(error, redis.ConnectionError | redis.TimeoutError):
        with contextlib.suppress(redis.RedisError):
            topology().client(_COUNTS).hincrby(_COUNTS, job)


def failure_counts() -> dict[str, int]:
    counts = topology().client(_COUNTS).hscan_iter(_COUNTS)
    return {job.decode(): int(count) for job, count in counts}


@contextlib.contextmanager
def surviving(job: str) -> Iterator[None]:
    """Report whatever the job raises, and give its next run a new connection to PostgreSQL."""
    try:
        yield
    except Exception as error:
        report_failure(job, error)
        connection.close()


class Supervisor:
    """A supervisor runs every background loop of one web process."""

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []
        self._failures_in_a_row: Counter[str] = Counter()
        self._vital: list[str] = []

    def repeat(
        self, job: str, step: Callable[[], Awaitable[object]], pause_s: float, *, vital: bool = True
    ) -> asyncio.Task[None]:
        """Run `step` now, and again after each pause. A job is `vital` if buyers depend on it."""
        if vital:
            self._vital.append(job)
        self._tasks.append(asyncio.create_task(self._loop(job, step, pause_s)))
        return self._tasks[-1]

    def broken_jobs(self) -> list[str]:
        """Return the vital jobs that have failed several times in a row."""
        return [job for job in self._vital if self._failures_in_a_row[job] >= MAX_FAILURES_IN_A_ROW]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _loop(self, job: str, step: Callable[[], Awaitable[object]], pause_s: float) -> None:
        while True:
            try:
                await step()
            except Exception as error:
                self._failures_in_a_row[job] += 1
                await asyncio.to_thread(report_failure, job, error)
                await asyncio.sleep(RETRY_S)
            else:
                self._failures_in_a_row[job] = 0
                await asyncio.sleep(pause_s)
