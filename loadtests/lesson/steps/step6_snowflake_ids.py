"""Step 6. Make the order's ID a Snowflake: the time, this process's number, and a count.

The steps before used random IDs. These rise with time, which keeps a database's index compact.
"""

import threading

from loadtests.lesson.points import read_clock_ms, worker_number
from loadtests.lesson.shop import Purchase
from loadtests.lesson.steps import step5_idempotency_keys

lock, last_ms, count = threading.Lock(), 0, 0


def buy(purchase: Purchase) -> int | str:
    return step5_idempotency_keys.buy_trusting_a_no(purchase._replace(order_id=next_id()))


def next_id() -> int:
    global last_ms, count
    with lock:
        now_ms = read_clock_ms()  # This trusts that the clock never shows a millisecond again.
        count = count + 1 if now_ms == last_ms else 0
        last_ms = now_ms
        return now_ms << 22 | worker_number() << 12 | count  # This trusts that no other has it.
