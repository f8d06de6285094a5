"""Tells Celery that a sale has links in the journal, from a thread, since publishing blocks.

The message names only sales. If it is lost, the sweep settles the claims a moment later.
"""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from orders.settlement import gathering_seconds
from orders.tasks import send_unless_waiting, settle_sales

logger = logging.getLogger(__name__)

QUIET_S = 0.1  # This is longer than the time between two batches of a large crowd.
PAUSE_AFTER_FAILURE_S = 1.0
MESSAGES_AT_ONCE = 16  # Many sales share this many, since the benchmark shows the cost of each.
MAX_MESSAGES = 1000  # A queue that no worker serves grows no longer than this.


class SettlementTrigger:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "trigger")
        self._lock = threading.Lock()
        self._sales: set[int] = set()
        self._fired_at = 0.0

    def fire(self, *sale_ids: int) -> None:
        with self._lock:
            if not self._sales:
                self._thread.submit(self._publish)
            self._sales.update(sale_ids)
            self._fired_at = time.monotonic()

    def close(self) -> None:
        self._thread.shutdown()

    def _publish(self) -> None:
        with self._lock:
            sales, self._sales = self._sales, set()
        try:
            count = min(len(sales), MESSAGES_AT_ONCE)
            calls = [tuple(sales)[first::count] for first in range(count)]
            send_unless_waiting(settle_sales, "settlement", calls, most_waiting=MAX_MESSAGES)
        except Exception as error:
            logger.error("The broker took no message, so the sweep will settle: %s", error)
            time.sleep(PAUSE_AFTER_FAILURE_S)
        self._pause(gathering_seconds(len(sales)))

    def _pause(self, longest_s: float) -> None:
        """A first message leaves at once. While wins keep coming, the next waits for more."""
        deadline = time.monotonic() + longest_s
        while (wait_s := min(deadline, self._fired_at + QUIET_S) - time.monotonic()) > 0:
            time.sleep(wait_s)
