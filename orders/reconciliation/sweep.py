"""The sweep compares each live sale with Redis, once a second.

It settles the claims that no worker came for, and mends or rebuilds a sale that differs. So no
message to a worker, and no copy from PostgreSQL to Redis, has to succeed.
"""

import contextlib
from collections.abc import Iterator
from datetime import datetime, timedelta

import redis
from django.db.models import Q

from inventory.live import SaleMissing, state
from inventory.locks import locked_sale, skipping_on_trouble
from inventory.models import Sale
from inventory.redis.topology import topology
from orders.reconciliation import unknown_sales
from orders.reconciliation.reconcile import agrees, reconcile
from orders.settlement.store import gathering_seconds, settle

REPLAY_PERIOD = timedelta(hours=24)
GRACE_S = 0.75  # A worker has this long to come, before the sweep settles in its place.
SETTLE_SECONDS = 0.5
CLOCK_MARGIN = timedelta(seconds=5)  # The window closes by Redis's clock, not by ours.
FINISHED_PER_PASS = 3
PASSES_PER_BUSY_CHECK = 5
LARGE_ORDERS = 10_000


class Sweep:
    """Visits every live sale, and a few finished ones in turn, so their number costs nothing."""

    def __init__(self) -> None:
        self._last_finished = 0
        self._passes = 0
        self._search = unknown_sales.Search()
        self._unreachable: set[str] = set()
        self._large: dict[int, Sale] = {}

    def __call__(self, *, now: datetime) -> None:
        live = Sale.objects.live().with_free_by_variant()
        self._unreachable = set()
        self._passes += 1
        topology().refresh()
        overdue_ms = 1000 * (gathering_seconds(len(live)) + GRACE_S)
        by_urgency = sorted(live, key=lambda sale: _urgency(sale, now))
        for sale in [*by_urgency, *self._next_finished()]:
            if state.primary_of(sale.pk) not in self._unreachable:
                with self._skipping_on_trouble(sale):
                    self._visit(sale, now, overdue_ms)
        for shard in topology().primaries() - self._unreachable:
            for sale_id in self._search.step(shard):
                with skipping_on_trouble("sweep", sale_id):
                    unknown_sales.close(sale_id)

    def reconcile_large(self, *, now: datetime) -> None:
        """Runs in a thread of its own, so that a long rebuild does not delay the next pass."""
        if waiting := list(self._large.values()):
            sale = min(waiting, key=lambda sale: _urgency(sale, now))
            try:
                with self._skipping_on_trouble(sale):
                    reconcile(sale_id=sale.pk)
            finally:
                del self._large[sale.pk]

    def _visit(self, sale: Sale, now: datetime, overdue_ms: float) -> None:
        try:
            counters = state.read_counters(sale.pk)
        except SaleMissing:
            self._reconcile(sale)
            return
        if counters.waits_too_long:
            state.shorten_waits(sale.pk)
        # On a busy sale, a batch has usually been settled since the row was read, and the two
        # differ for that reason alone. Such a sale is checked under its lock only every few passes.
        row_is_stale = counters.settled > sale.settled
        force_check = (self._passes + sale.pk) % PASSES_PER_BUSY_CHECK == 0
        if not agrees(sale, counters) and (force_check or not row_is_stale):
            self._reconcile(sale)
        if counters.backlog_age_ms > overdue_ms:
            settle(sale.pk, seconds=SETTLE_SECONDS)
        is_over = now > sale.closes_at + CLOCK_MARGIN
        if is_over and not counters.claims and not sale.finished_at:
            with locked_sale(sale.pk):
                Sale.objects.filter(pk=sale.pk, revision=sale.revision).update(finished_at=now)

    def _reconcile(self, sale: Sale) -> None:
        if sale.settled > LARGE_ORDERS:
            self._large[sale.pk] = sale
        else:
            reconcile(sale_id=sale.pk)

    @contextlib.contextmanager
    def _skipping_on_trouble(self, sale: Sale) -> Iterator[None]:
        """The next pass comes back to a sale that failed, or that Redis has just lost again."""
        with skipping_on_trouble("sweep", sale.pk), contextlib.suppress(SaleMissing):
            try:
                yield
            except (redis.ConnectionError, redis.TimeoutError):
                self._unreachable.add(state.primary_of(sale.pk))  # Its other sales would wait too.
                raise

    def _next_finished(self) -> list[Sale]:
        finished = Sale.objects.filter(archived_at=None, finished_at__isnull=False)
        later = finished.filter(pk__gt=self._last_finished).with_free_by_variant()
        sales = list(later.order_by("pk")[:FINISHED_PER_PASS])
        self._last_finished = sales[-1].pk if len(sales) == FINISHED_PER_PASS else 0
        return sales


def _urgency(sale: Sale, now: datetime) -> tuple[bool, bool, int]:
    """Sorts open sales first, then those to come, then ended ones; and small before large."""
    return now >= sale.closes_at, now < sale.starts_at, sale.settled


def archive_sales(*, now: datetime) -> None:
    """Take sales out of Redis for good, once no retry or payment can still need them."""
    over = Q(archived_at=None, finished_at__lt=now - REPLAY_PERIOD)
    for sale_id in Sale.objects.filter(over).values_list("pk", flat=True):
        with (
            skipping_on_trouble("archiving", sale_id),
            contextlib.suppress(SaleMissing),  # The sweep has yet to convert it.
            locked_sale(sale_id) as sale,
        ):
            if sale.finished_at and not sale.unpaid and state.drop(sale_id):
                sale.archived_at = now
                sale.save(update_fields=["archived_at"])
