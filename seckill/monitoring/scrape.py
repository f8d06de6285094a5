"""/metrics adds up the counters of a server's web processes, and then reads the stores.

The stores' metrics are read from Redis and PostgreSQL at each scrape. No process keeps them, so
every web server reports the same values. A store that does not answer is reported as down, and its
other metrics are left out.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db import Error, connection
from django.db.models import Min, Sum
from prometheus_client import REGISTRY, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from inventory.common.features import collect
from inventory.common.supervision import failure_counts
from inventory.database import database_now
from inventory.journal import backlog
from inventory.journal.chains import chains_of, knowing
from inventory.live import state
from inventory.models import Sale
from inventory.redis.health import require_writable
from inventory.redis.topology import DISCOVERY_TIMEOUT_S, connect, topology
from inventory.redis.url import public_name
from orders.models import OWED, Order, Payment, RefusedCallback, Status
from orders.reconciliation import unknown_sales
from seckill.monitoring.conditions import Readings, of_processes, of_the_work


def render_metrics() -> bytes:
    return generate_latest(_processes()) + generate_latest(StoreCollector())


def _processes() -> Any:
    directory = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if directory is None:
        return REGISTRY
    for gauges in Path(directory).glob("gauge_live*.db"):
        pid = int(gauges.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # Otherwise its gauges would be reported for ever.
    return multiprocess.MultiProcessCollector(None)


class StoreCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("seckill_store_up", "1 if the store answers", labels=["store"])
        clients = GaugeMetricFamily("seckill_connections", "Clients of a store", labels=["store"])
        full = GaugeMetricFamily("seckill_redis_memory_ratio", "Of maxmemory", labels=["store"])
        reachable = set()
        for url in topology().primaries():
            with contextlib.suppress(RedisError):
                require_writable(url)
                reachable.add(url)
                # INFO comes last, since a rented Redis may forbid it.
                info: Any = connect(url, DISCOVERY_TIMEOUT_S).info("clients", "memory")
                clients.add_metric([public_name(url)], info["connected_clients"])
                if info.get("maxmemory"):  # A rented Redis may leave it out.
                    full.add_metric([public_name(url)], info["used_memory"] / info["maxmemory"])
            up.add_metric([public_name(url)], url in reachable)
        if not up.samples:
            up.add_metric(["redis"], 0)  # No primary has been found.
        if reachable:
            with contextlib.suppress(RedisError):
                yield from _from_redis()
        try:
            clients.add_metric(["postgresql"], _postgres_connections())
            yield from [
                *_backlogs(reachable),
                *_repairs(),
                *_chores(),
                *_metrics_among(of_the_work()),
                *(read() for read in collect("health", "METRICS")),
            ]
            up.add_metric(["postgresql"], 1)
        except Error:
            up.add_metric(["postgresql"], 0)
        yield from (up, clients, full)


def _metrics_among(readings: Readings) -> list[Metric]:
    return [each for each in readings if isinstance(each, Metric)]


def _from_redis() -> list[Metric]:
    failures = CounterMetricFamily(
        "seckill_job_failures", "Of background work", labels=["job_name"]
    )
    for job, count in failure_counts().items():
        failures.add_metric([job], count)
    unknown = unknown_sales.count()
    return [
        *_metrics_among(of_processes()),
        failures,
        GaugeMetricFamily("seckill_sales_unknown", "Sales only Redis has", unknown),
    ]


def _postgres_connections() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")
        return cursor.fetchone()[0]


def _backlogs(reachable: set[str]) -> Iterator[Metric]:
    size = GaugeMetricFamily("seckill_backlog_claims", "Claims not yet settled", labels=["sale"])
    age = GaugeMetricFamily("seckill_backlog_age_seconds", "Of the oldest claim", labels=["sale"])
    missing, backlogs = 0, backlog.backlogs(backlog.with_claims().filter(reason=""))
    for sale_id, chain in chains_of(Sale.objects.live().only("campaign")).items():
        waiting = backlogs.get(sale_id, backlog.Backlog())
        size.add_metric([str(sale_id)], waiting.claims)
        age.add_metric([str(sale_id)], waiting.age_s)
        try:
            with knowing({sale_id: chain}):
                missing += not (state.primary_of(sale_id) in reachable and state.is_loaded(sale_id))
        except RedisError:
            missing += 1
    yield from (size, age)
    yield GaugeMetricFamily("seckill_sales_missing", "Live sales that Redis cannot serve", missing)


def _repairs() -> Iterator[Metric]:
    sums = Sale.objects.aggregate(units=Sum("mended", default=0), times=Sum("rebuilds", default=0))
    yield CounterMetricFamily("seckill_drift_mended_units", "In either direction", sums["units"])
    yield CounterMetricFamily("seckill_rebuilds", "Sales loaded into Redis again", sums["times"])


def _chores() -> Iterator[Metric]:
    now = database_now()
    unpaid = Order.objects.filter(status=Status.PENDING, payment_processing=False)
    first = unpaid.aggregate(at=Min("pay_by", default=now))  # A bank debit may rightly take days.
    overdue_s = max(0, (now - first["at"]).total_seconds())
    refunds = Payment.objects.filter(OWED).count()
    yield GaugeMetricFamily("seckill_expiry_lag_seconds", "Of the most overdue order", overdue_s)
    yield GaugeMetricFamily("seckill_refunds_due", "Payments to give back", refunds)
    refused = RefusedCallback.objects.count()
    yield GaugeMetricFamily("seckill_callbacks_refused", "Signed, but of no use", refused)
