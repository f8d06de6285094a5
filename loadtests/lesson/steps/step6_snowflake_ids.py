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
        number = worker_number()  # This trusts that no other process has the same number.
        return now_ms << 22 | number << 12 | count  # The number gets 10 bits, and the count 12.
