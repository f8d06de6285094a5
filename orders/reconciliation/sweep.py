"""The sweep compares each live sale with Redis, once a second.

It pushes the tail that a dead process left, settles the links that no worker came for, and mends or
rebuilds a sale that differs. So no message to a worker, and no copy from PostgreSQL to Redis, has
to succeed.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

import redis

from inventory.journal import backlog, links
from inventory.journal.backlog import Backlog
from inventory.journal.chains import chains_of, knowing, one_of_each_chain
from inventory.journal.links import KnownHead
from inventory.live import SaleMissing, chain, state
from inventory.locks import locked_chain, locked_sale, skipping_on_trouble
from inventory.models import Sale
from inventory.redis.topology import topology
from orders.reconciliation import unknown_sales
from orders.reconciliation.reconcile import reconcile
from orders.settlement import gathering_seconds, settle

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
        self._pushed: set[int] = set()  # These are the chains whose tails this pass has pushed.
        self._orders: Counter[int] = Counter()  # A rebuild of each chain would load this many.
        self._large: dict[int, Sale] = {}

    def __call__(self, *, now: datetime) -> None:
        live = list(Sale.objects.live().with_free_by_variant())
        self._unreachable = set()
        self._passes += 1
        topology().refresh()
        overdue_s = gathering_seconds(len(live)) + GRACE_S
        sales = [*sorted(live, key=lambda sale: _urgency(sale, now)), *self._next_finished()]
        heads = links.read_heads([sale.pk for sale in sales])
        backlogs = backlog.backlogs(backlog.unsettled())
        self._pushed, self._orders = set(), Counter()
        for sale in sales:
            self._orders[sale.chain] += sale.settled
        with knowing(chains_of(sales)):
            for sale in sales:
                waiting = backlogs.get(sale.pk)
                if sale.pk in heads and state.primary_of(sale.pk) not in self._unreachable:
                    with self._skipping_on_trouble(sale):
                        self._compare(sale, heads[sale.pk], waiting)
                        if now > sale.closes_at + CLOCK_MARGIN and not sale.finished_at:
                            _finish(sale, now)
                if waiting and waiting.age_s > overdue_s:
                    with skipping_on_trouble("sweep", sale.pk):
                        settle(sale.pk, seconds=SETTLE_SECONDS)
        for shard in topology().primaries() - self._unreachable:
            for sale_id, its_chain in self._search.step(shard).items():
                with skipping_on_trouble("sweep", sale_id), knowing({sale_id: its_chain}):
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

    def _compare(self, sale: Sale, head: KnownHead, waiting: Backlog | None) -> None:
        try:
            counters, position = state.read_counters_and_position(sale.pk, head)
            is_ahead = counters.has_head and position.number > head.number
            if is_ahead and sale.chain not in self._pushed:
                self._pushed.add(sale.chain)
                links.push(sale.pk, position)
            if (head.number, head.settled) > (counters.committed, counters.settled):
                chain.confirm(sale.pk, head)
        except SaleMissing:
            self._reconcile(sale)
            return
        if counters.waits_too_long:
            state.shorten_waits(sale.pk)
        # A busy sale has moved on since its row was read, and differs for that reason alone. Its
        # counters are checked under its lock, and only every few passes.
        if waiting or position.number > head.number:
            agrees = (self._passes + sale.pk) % PASSES_PER_BUSY_CHECK > 0
        else:
            found = counters.left_by_variant, counters.left, counters.accepted
            agrees = found == (sale.free_by_variant, sum(sale.free_by_variant), sale.settled)
        is_whole = counters.has_head and counters.keys_intact
        if not (agrees and is_whole and counters.cursor == sale.ledger_head):
            self._reconcile(sale)

    def _reconcile(self, sale: Sale) -> None:
        if self._orders[sale.chain] > LARGE_ORDERS:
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


def _finish(sale: Sale, now: datetime) -> None:
    if not backlog.unsettled().filter(sale=sale).exists():
        with locked_sale(sale.pk):
            Sale.objects.filter(pk=sale.pk, revision=sale.revision).update(finished_at=now)


def _urgency(sale: Sale, now: datetime) -> tuple[bool, bool, int]:
    """Sorts open sales first, then those to come, then ended ones; and small before large."""
    return now >= sale.closes_at, now < sale.starts_at, sale.settled


def archive_sales(*, now: datetime) -> None:
    """Take sales out of Redis for good, once no retry or payment can still need them.

    A campaign's sales go together, since what a buyer holds in one counts in the others.
    """
    long_ago, kept = now - REPLAY_PERIOD, Sale.objects.published().filter(archived_at=None)
    going_on = kept.exclude(finished_at__lt=long_ago).exclude(campaign=None).values("campaign")
    for due in one_of_each_chain(
        kept.filter(finished_at__lt=long_ago).exclude(campaign__in=going_on)
    ):
        with (
            skipping_on_trouble("archiving", due.pk),
            contextlib.suppress(SaleMissing),  # `seckill migrate` has yet to convert it.
            locked_chain(due.pk) as (_, sales),
        ):
            links.read_head(due.pk, lock=True)  # No link can arrive from here on.
            has_links = backlog.unsettled().filter(sale__in=sales).exists()
            if (
                sales
                and all(sale.finished_at and not sale.unpaid for sale in sales)
                and not has_links
            ):
                _archive(sales, now)


def _archive(sales: list[Sale], now: datetime) -> None:
    its_chain = sales[0].chain
    links.end_chain(its_chain)
    for sale in sales:
        links.end_chain(sale.pk)
        sale.places.all().delete()
        sale.archived_at = now
        sale.save(update_fields=["archived_at"])
    for sale in sales:
        state.drop(sale.pk)  # This comes last, since no rollback undoes it.
    if its_chain < 0:
        state.drop_campaign(its_chain)
