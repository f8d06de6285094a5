import random

import pytest
from prometheus_client import CollectorRegistry, Histogram

from inventory.redis.batcher import LATENCY_BUCKETS_S
from seckill.monitoring.answer_counts import _observe_all


def test_observing_many_values_at_once_equals_observing_each():
    """`_observe_all` uses private attributes, so this fails when the library changes them."""
    dice = random.Random(1)
    values = sorted([*LATENCY_BUCKETS_S, 0, 99, *(dice.expovariate(20) for _ in range(500))])
    each, together = (
        Histogram("h", "", buckets=LATENCY_BUCKETS_S, registry=CollectorRegistry()) for _ in "12"
    )
    for value in values:
        each.observe(value)
    _observe_all(together, values)

    def samples(histogram):
        (metric,) = histogram.collect()
        return {
            (s.name, *s.labels.values()): s.value for s in metric.samples if s.name != "h_created"
        }

    assert samples(together) == pytest.approx(samples(each))
