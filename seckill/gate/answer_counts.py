"""Counts answers in memory, and passes the sums on: to Prometheus, and to the console's chart."""

import asyncio
import functools
import itertools
import time
from collections import Counter, defaultdict

from prometheus_client import Counter as MetricCounter
from prometheus_client import Histogram

from inventory.live.traffic import RecordTraffic
from inventory.redis.batcher import LATENCY_BUCKETS_S, Batcher
from seckill.gate.http import Answer

FLAG_HIT = "flag_hit"  # The outcome of a `sold_out` that came from memory.
# Charting these would cost a Redis call for each sale ID that a stranger makes up.
_OF_ANY_SALE_ID = ("not_found", "unauthenticated", "method_not_allowed")
INTERVAL_S = 0.1
INTERVALS_PER_CHART = 10

_ANSWERS = MetricCounter("seckill_answers", "Answers of the gate", ["route", "code"])
_FLAG_HITS = MetricCounter("seckill_flag_hits", "Purchases refused from memory")
_ANSWER_SECONDS = Histogram(
    "seckill_answer_seconds",
    "Time to answer, flag hits aside",
    ["route"],
    buckets=LATENCY_BUCKETS_S,
)


class AnswerCounts:
    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._record = RecordTraffic()
        self._answers: defaultdict[tuple[str, int, str], int] = defaultdict(int)
        self._chart: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._timers = functools.cache(lambda route: _ANSWER_SECONDS.labels(route).observe)

    def count(self, route: str, sale_id: int, answer: Answer, started: float) -> None:
        self._answers[route, sale_id, answer.outcome] += 1
        if answer.outcome != FLAG_HIT:
            self._timers(route)(time.monotonic() - started)

    async def run(self) -> None:
        for interval in itertools.count(1):
            await asyncio.sleep(INTERVAL_S)
            self._flush_answers()
            if interval % INTERVALS_PER_CHART == 0:
                for sale_id, counts in self._chart.items():
                    self._batcher.notify(self._record, sale_id, dict(counts))
                self._chart.clear()

    def _flush_answers(self) -> None:
        totals: Counter[tuple[str, str]] = Counter()
        for (route, sale_id, outcome), count in self._answers.items():
            if outcome == FLAG_HIT:
                _FLAG_HITS.inc(count)
                outcome = "sold_out"
            totals[route, outcome] += count
            if route == "purchases" and outcome not in _OF_ANY_SALE_ID:
                self._chart[sale_id][outcome] += count
        self._answers.clear()
        for labels, count in totals.items():
            _ANSWERS.labels(*labels).inc(count)
