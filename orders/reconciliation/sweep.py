"""The periodic pass over the sales. It makes up for every lost message and failed copy."""

import logging
from datetime import datetime, timedelta

from django.db.models import Q
from redis import RedisError, ResponseError

from inventory.live import SaleMissing, state
from inventory.locks import locked_sale
from inventory.models import Sale
from inventory.redis.topology import topology
from inventory.redis.url import public_name
from orders.reconciliation import unknown_sales
from orders.reconciliation.reconcile import agrees, reconcile
from orders.settlement.store import gathering_seconds, settle

logger = logging.getLogger(__name__)

REPLAY_PERIOD = timedelta(hours=24)
GRACE_S = 0.75  # For a worker to answer the trigger, before the sweep settles in its place.
SETTLE_SECONDS = 0.5
CREATION_MARGIN = timedelta(seconds=1)  # Until then its creator is still loading a sale.
CLOCK_MARGIN = timedelta(seconds=5)  # The window closes by Redis's clock, not by ours.
FINISHED_PER_PASS = 3
PASSES_PER_BUSY_CHECK = 5


class Sweep:
    """Visits every live sale, and a few finished ones in turn, so their number costs nothing."""

    def __init__(self) -> None:
        self._last_finished = 0
        self._passes = 0
        self._search = unknown_sales.Search()

    def __call__(self, *, now: datetime) -> None:
        live = Sale.objects.filter(finished_at=None, created_at__lt=now - CREATION_MARGIN)
        unreachable = set()
        self._passes += 1
        topology().refresh()
        overdue_ms = 1000 * (gathering_seconds(len(live)) + GRACE_S)
        for sale in [*live, *self._next_finished()]:
            shard = state.primary_of(sale.pk)
            if shard in unreachable:
                continue
            try:
                force_check = (self._passes + sale.pk) % PASSES_PER_BUSY_CHECK == 0
                _visit(sale, now, overdue_ms, force_check)
            except (Sale.DoesNotExist, SaleMissing):
                continue  # Deleted, or lost again, during the visit.
            except RedisError as error:
                logger.error("Sale %s, Redis at %s: %s", sale.pk, public_name(shard), error)
                if not isinstance(error, ResponseError):
                    unreachable.add(shard)
        for shard in topology().primaries() - unreachable:
            for sale_id in self._search.step(shard):
                unknown_sales.close(sale_id)

    def _next_finished(self) -> list[Sale]:
        finished = Sale.objects.filter(archived_at=None, finished_at__isnull=False)
        sales = list(finished.filter(pk__gt=self._last_finished).order_by("pk")[:FINISHED_PER_PASS])
        self._last_finished = sales[-1].pk if len(sales) == FINISHED_PER_PASS else 0
        return sales


def _visit(sale: Sale, now: datetime, overdue_ms: float, force_check: bool) -> None:
    try:
        counters = state.read_counters(sale.pk)
    except SaleMissing:
        reconcile(sale_id=sale.pk)
        return
    # On a busy sale, a batch has usually been settled since the row was read, and the two differ
    # for that reason alone. Such a sale is checked under its lock only every few passes.
    row_is_stale = counters.settled > sale.settled
    if not agrees(sale, counters) and (force_check or not row_is_stale):
        reconcile(sale_id=sale.pk)
    if counters.backlog_age_ms > overdue_ms:
        settle(sale.pk, seconds=SETTLE_SECONDS)
    is_over = now > sale.closes_at + CLOCK_MARGIN
    if is_over and not counters.claims and not sale.finished_at:
        Sale.objects.filter(pk=sale.pk, revision=sale.revision).update(finished_at=now)


def archive_sales(*, now: datetime) -> None:
    """Take sales out of Redis for good, once no retry or payment can still need them."""
    over = Q(archived_at=None, finished_at__lt=now - REPLAY_PERIOD)
    for sale_id in Sale.objects.filter(over).values_list("pk", flat=True):
        with locked_sale(sale_id) as sale:
            unpaid = sale.sold > sale.paid
            if sale.finished_at and not unpaid and state.drop(sale_id):
                sale.archived_at = now
                sale.save(update_fields=["archived_at"])
