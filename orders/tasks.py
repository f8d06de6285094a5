"""Celery tasks. Their messages are doorbells: losing one only delays work until the next sweep."""

import contextlib
import logging
import time
from collections.abc import Iterator

from celery import shared_task
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from inventory.models import Sale
from inventory.store.scripts import SaleMissing
from orders import webhooks
from orders.reconciliation import reconcile
from orders.settlement import settle

logger = logging.getLogger(__name__)

TURN_SECONDS = 1.0  # Then the sale goes to the back of the queue, so that others get their turn.
DELIVERY_SECONDS = 10.0


@contextlib.contextmanager
def outages_logged(job: str) -> Iterator[None]:
    """One line for a store that is down, and a fresh connection for the next run."""
    try:
        yield
    except (OperationalError, InterfaceError, RedisError, BrokerError) as error:
        logger.error("%s failed: %s", job, error)
        connection.close()


@shared_task(expires=10)
def settle_sale(sale_id: int) -> None:
    with outages_logged("Settlement"), contextlib.suppress(Sale.DoesNotExist):
        try:
            if not settle(sale_id, seconds=TURN_SECONDS):
                settle_sale.delay(sale_id)
        except SaleMissing:
            reconcile(sale_id=sale_id)


@shared_task(expires=2)
def deliver_webhooks() -> None:
    deadline = time.monotonic() + DELIVERY_SECONDS
    with outages_logged("Webhook delivery"):
        while webhooks.deliver_batch(now=timezone.now()) and time.monotonic() < deadline:
            pass
