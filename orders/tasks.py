"""A Celery message only says that there is work, so losing one just delays it until a sweep.

No message expires. Celery would set that time by the sender's clock, and read it by the worker's.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from celery import Task, current_app, shared_task

from inventory.common.supervision import surviving
from inventory.journal.links import read_head
from inventory.live import SaleMissing, chain
from inventory.locks import SaleBusy
from inventory.models import Sale
from orders.reconciliation import unknown_sales
from orders.reconciliation.reconcile import reconcile
from orders.settlement import settle

TURN_SECONDS = 1.0  # After this long, a sale goes to the back of the queue to let others settle.


def send(task: Task, *args: object) -> None:
    with _producer() as producer:
        task.apply_async(args, producer=producer)


def send_unless_waiting(
    task: Task, queue: str, calls: Sequence[tuple[object, ...]] = ((),), *, most_waiting: int = 0
) -> None:
    """Send nothing to a queue that is longer than this, so that one with no worker stays short."""
    with _producer() as producer:
        if producer.channel.queue_declare(queue).message_count <= most_waiting:
            for args in calls:
                task.apply_async(args, producer=producer)


@contextlib.contextmanager
def _producer() -> Iterator[Any]:
    with current_app.producer_or_acquire() as producer:
        try:
            yield producer
        except Exception:
            # kombu would keep its connection to a demoted primary, and get READONLY for ever.
            producer.channel.pool.disconnect()
            raise


@shared_task
def settle_sales(*sale_ids: int) -> None:
    for sale_id in sale_ids:
        with surviving("settlement"):
            try:
                _settle_or_reload(sale_id)
            except (SaleBusy, SaleMissing):
                pass  # The sweep comes back to the sale.
            except Sale.DoesNotExist:
                unknown_sales.close(sale_id)


def _settle_or_reload(sale_id: int) -> None:
    if not settle(sale_id, seconds=TURN_SECONDS):
        send(settle_sales, sale_id)
    try:
        chain.confirm(sale_id, read_head(sale_id))
    except SaleMissing:
        reconcile(sale_id=sale_id)
