"""Hands the sales back to an earlier release, after an upgrade that went wrong.

Nothing is converted. An earlier release can use the newer schema, and it rebuilds any sale that
Redis lacks. So it is enough to make every claim an order, and then to take the sales out of Redis.
"""

import contextlib
from collections.abc import Iterator

from django.db.models import Q
from django.db.models.functions import Now

from inventory.live import SaleMissing, state
from inventory.models import EntryRule, Sale
from orders.events import outbox
from orders.models import EventBatch, Order, Status
from orders.reconciliation.reconcile import reconcile
from orders.rehearsals import remove_rehearsal
from orders.settlement.store import settle


def obstacles() -> Iterator[str]:
    """Names each thing in use that release 0.2 does not know, and would treat wrongly."""
    running = Sale.objects.live().filter(closed_at=None, ends_at__gt=Now())
    for sale in running.filter(Q(entry=EntryRule.RAFFLE) | Q(waiting_list=True)):
        yield f"Sale {sale.pk} has a raffle or a waiting list. End it first."
    if count := Order.objects.filter(status=Status.PENDING, checkouts__gt=0).count():
        yield f"Unpaid orders with a checkout: {count}. Wait until they are paid or have expired."
    split = Order.objects.filter(sale__in=running, refunded_quantity__gt=0)
    for sale_id in split.values_list("sale", flat=True).distinct():
        yield f"Sale {sale_id} has an order that was refunded in part. End it first."


def hand_back() -> list[int]:
    """Returns the sales that were taken out of Redis. No other process of Seckill's may run."""
    for sale in Sale.objects.filter(is_rehearsal=True):
        remove_rehearsal(sale_id=sale.pk)
    kept = Sale.objects.published().filter(archived_at=None).order_by("pk")
    sale_ids = [pk for pk in kept.values_list("pk", flat=True) if state.exists(pk)]
    for sale_id in sale_ids:
        while not _is_dropped(sale_id):
            reconcile(sale_id=sale_id)  # It may not have been converted, or loaded to its end.
            settle(sale_id, seconds=60)
    while EventBatch.objects.exists():
        outbox.unpack()
    return sale_ids


def _is_dropped(sale_id: int) -> bool:
    with contextlib.suppress(SaleMissing):
        return state.drop(sale_id)  # Redis refuses this while a claim waits.
    return False
