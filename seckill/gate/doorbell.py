"""Tells Celery that a sale has claims, from a thread, since publishing blocks."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from orders.tasks import settle_sale

logger = logging.getLogger(__name__)

# The first ring leaves at once. The pause after it lets a crowd's claims gather into batches.
PAUSE_S = 0.05
PAUSE_PER_SALE_S = 0.02
PAUSE_AFTER_FAILURE_S = 1.0
MAX_PAUSE_S = 1.0


class Doorbell:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "doorbell")
        self._lock = threading.Lock()
        self._sales: set[int] = set()

    def ring(self, sale_id: int) -> None:
        with self._lock:
            if not self._sales:
                self._thread.submit(self._publish)
            self._sales.add(sale_id)

    def close(self) -> None:
        self._thread.shutdown()

    def _publish(self) -> None:
        with self._lock:
            sales, self._sales = self._sales, set()
        try:
            for sale_id in sales:
                settle_sale.delay(sale_id)
        except Exception as error:
            logger.error("The broker took no message, so the sweep will settle: %s", error)
            time.sleep(PAUSE_AFTER_FAILURE_S)
        time.sleep(min(MAX_PAUSE_S, max(PAUSE_S, PAUSE_PER_SALE_S * len(sales))))
