"""These are the periodic jobs of `celery beat`.

Beat runs them itself and not through a worker, because the broker may be the Redis that is full.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from celery.beat import Scheduler
from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Q

from inventory.common.features import collect
from inventory.common.supervision import surviving
from inventory.database import database_now
from orders import heartbeats, outbox
from orders.lifecycle import expire_orders
from orders.payments.apply import apply_waiting_payments
from orders.payments.receivers import expiry_horizon
from orders.reconciliation.sweep import Sweep, archive_sales

_sweep = Sweep()


def sweep_sales() -> None:
    with surviving("sale events"):
        outbox.announce_starts_and_ends()
    _sweep(now=database_now())


def reconcile_large_sales() -> None:
    _sweep.reconcile_large(now=database_now())


def sweep_orders() -> None:
    while True:
        # Expiry passes over an order that these have not dealt with, so it is safe if they fail.
        with surviving("payments"):
            apply_waiting_payments(now=database_now())
        for step in collect("jobs", "BEFORE_EXPIRY"):
            step()
        if not expire_orders(now=expiry_horizon(), among=Q(checkouts=0)):
            return


def show_life() -> None:
    heartbeats.record(heartbeats.BEAT)


def clean_up() -> None:
    for chore in (outbox.forget_old_events, *collect("jobs", "CHORES"), archive_sales):
        with surviving(chore.__name__):
            chore(now=database_now())
    SessionStore.clear_expired()


# Each job comes with the seconds between its turns.
JOBS: list[tuple[Callable[[], None], float]] = [
    (sweep_sales, 1),
    (reconcile_large_sales, 0.5),
    (sweep_orders, 0.5),
    (show_life, heartbeats.INTERVAL_S),
    (clean_up, 60),
]


class InlineScheduler(Scheduler):
    """This scheduler gives each job its own thread, and skips the turn of one that still runs.

    Celery's own goes by the wall clock, and would run nothing for as long as that has stepped back.
    """

    def setup_schedule(self) -> None:
        self._intervals_s = dict(JOBS + collect("jobs", "JOBS"))
        self._threads = {job: ThreadPoolExecutor(1) for job in self._intervals_s}
        self._runs: dict[Callable[[], None], Future[None]] = {}
        self._due = {job: time.monotonic() + every for job, every in self._intervals_s.items()}

    def tick(self, *_: Any, **__: Any) -> float:
        """Start the jobs that are due, and return the seconds until the next one is."""
        now = time.monotonic()
        for job, every in self._intervals_s.items():
            if now >= self._due[job]:
                self._due[job] = now + every
                if job not in self._runs or self._runs[job].done():
                    self._runs[job] = self._threads[job].submit(_run, job)
        return min(self._due.values()) - now


def _run(job: Callable[[], None]) -> None:
    with surviving(job.__name__):
        job()
