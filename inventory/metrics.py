"""What each web process counts. `seckill web` adds them up over its processes."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

ANSWERS = Counter("seckill_answers", "Answers of the gate", ["route", "code"])
ANSWER_SECONDS = Histogram(
    "seckill_answer_seconds", "Time to answer, flag hits aside", ["route"], buckets=_SECONDS
)
FLAG_HITS = Counter("seckill_flag_hits", "Purchases refused from memory")
FALSE_POSITIVES = Counter("seckill_bloom_false_positives", "Losers that the filter sent to Redis")
BATCH_SIZE = Histogram(
    "seckill_batch_size", "Requests in one Redis round trip", buckets=(1, 4, 16, 64, 256, 1024)
)
SCRIPT_SECONDS = Histogram("seckill_script_seconds", "Time of one round trip", buckets=_SECONDS)
BREAKER_OPEN = Gauge(
    "seckill_breaker_open", "1 while a Redis is cut off", ["redis"], multiprocess_mode="livemax"
)
