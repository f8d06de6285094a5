"""Counts the gate's answers in memory, and passes the sums on.

An answer costs one append to a list. Background loops then add the sums to Prometheus's metrics, to
the console's chart in Redis, and to the sale's report in PostgreSQL, since a refusal leaves
no order.
"""

import bisect
import contextlib
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping

from django.db import connection
from prometheus_client import Counter as MetricCounter
from prometheus_client import Histogram

from inventory.common.batches import Thread
from inventory.common.errors import Problem
from inventory.live.traffic import RecordTraffic
from inventory.models import Sale
from inventory.redis.batcher import LATENCY_BUCKETS_S, Batcher

FROM_FLAG = "flag:"  # This stands before the outcome of a refusal that came from memory.
# Charting these would cost a Redis call for each sale ID that a stranger makes up.
_OF_ANY_SALE_ID = ("not_found", "unauthenticated", "method_not_allowed")
MAX_UNSTORED = 3600  # After an hour without PostgreSQL, the oldest counts are dropped.

_ANSWERS = MetricCounter("seckill_answers", "Answers of the gate", ["route", "code"])
_FLAG_HITS = MetricCounter("seckill_flag_hits", "Purchases refused from memory")
_EDGE_REFUSALS = MetricCounter("seckill_edge_refusals", "Those of them that nginx refused")
_ANSWER_SECONDS = Histogram(
    "seckill_answer_seconds",
    "Time to answer, flag hits aside",
    ["route"],
    buckets=LATENCY_BUCKETS_S,
)


class AnswerCounts:
    def __init__(self, batcher: Batcher, thread: Thread) -> None:
        self._thread = thread
        self._unstored: deque[Counter[tuple[int, str]]] = deque(maxlen=MAX_UNSTORED)
        self._for_report: Counter[tuple[int, str]] = Counter()
        self._batcher = batcher
        self._record = RecordTraffic()
        self._answers: defaultdict[tuple[str, int, str], list[float]] = defaultdict(list)
        self._chart: defaultdict[int, Counter[str]] = defaultdict(Counter)

    def count(self, route: str, sale_id: int, outcome: str, started: float) -> None:
        self._answers[route, sale_id, outcome].append(time.monotonic() - started)

    def count_all(self, route: str, outcome: str, times: list[tuple[int, float]]) -> None:
        """Each request comes as its sale's ID, and the time at which it started."""
        now, answers = time.monotonic(), self._answers
        for sale_id, started in times:
            answers[route, sale_id, outcome].append(now - started)

    def count_at_the_edge(self, sale_id: int, code: str, count: int) -> None:
        _EDGE_REFUSALS.inc(count)
        self._answers["purchases", sale_id, FROM_FLAG + code] += [0] * count

    async def chart(self) -> None:
        counted, self._chart = self._chart, defaultdict(Counter)
        for sale_id, counts in counted.items():
            self._batcher.notify(self._record, sale_id, dict(counts))

    async def store(self) -> None:
        await self.flush()
        if self._for_report:
            self._unstored.append(self._for_report)
            self._for_report = Counter()
        if self._unstored:
            with contextlib.suppress(Problem):
                await self._thread.run(self._write)

    def _write(self) -> None:
        """Counts leave the queue only once they are stored, even if nobody waits for that."""
        while self._unstored:
            add_answers(self._unstored[0])
            self._unstored.popleft()

    async def flush(self) -> None:
        totals: Counter[tuple[str, str]] = Counter()
        seconds: defaultdict[str, list[float]] = defaultdict(list)
        answers, self._answers = self._answers, defaultdict(list)
        for (route, sale_id, outcome), times in answers.items():
            count = len(times)
            if outcome.startswith(FROM_FLAG):
                _FLAG_HITS.inc(count)
                outcome = outcome.removeprefix(FROM_FLAG)
            else:
                seconds[route] += times
            totals[route, outcome] += count
            if route == "purchases" and outcome not in _OF_ANY_SALE_ID:
                self._chart[sale_id][outcome] += count
                self._for_report[sale_id, outcome] += count
        for labels, count in totals.items():
            _ANSWERS.labels(*labels).inc(count)
        for route, times in seconds.items():
            _observe_all(_ANSWER_SECONDS.labels(route), sorted(times))


def _observe_all(histogram: Histogram, ascending: list[float]) -> None:
    """The library's own way takes one value at a time, at a tenth of what a purchase costs.

    So this uses its private attributes. A test compares the two ways.
    """
    histogram._sum.inc(sum(ascending))
    below = 0
    for bound, bucket in zip(histogram._upper_bounds, histogram._buckets, strict=True):
        up_to = bisect.bisect_right(ascending, bound)
        if up_to > below:
            bucket.inc(up_to - below)
        below = up_to


_ADD = """
    INSERT INTO inventory_answercount AS kept (sale_id, outcome, count)
    SELECT * FROM unnest(%s::int[], %s::text[], %s::bigint[])
    ON CONFLICT (sale_id, outcome) DO UPDATE SET count = kept.count + excluded.count"""


def add_answers(counts: Mapping[tuple[int, str], int]) -> None:
    """Add counts by sale ID and outcome. The rows are sorted, or two processes could deadlock."""
    real = set(Sale.objects.filter(pk__in={pk for pk, _ in counts}).values_list("pk", flat=True))
    rows = sorted((pk, outcome, count) for (pk, outcome), count in counts.items() if pk in real)
    if rows:
        with connection.cursor() as cursor:
            cursor.execute(_ADD, [list(column) for column in zip(*rows, strict=True)])
