"""With SECKILL_SALE_EVENTS, the shop also hears when a sale starts, is drawn and ends.

A sale starts and ends by the clock, so beat looks for those moments. It notes them on the sale with
or without the setting, so that turning it on announces nothing old.
"""

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from inventory.database import PAGE_ROWS
from inventory.live.public_sale import stored_document
from inventory.models import Sale
from orders.events import outbox

_HAS_ENDED = Q(closed_at__isnull=False) | Q(ends_at__lte=Now())
# A sale that an operator ends before its start has never started.
_HAS_STARTED = Q(starts_at__lte=Now()) & (Q(closed_at=None) | Q(closed_at__gt=F("starts_at")))


def announce(event_type: str, sale: Sale) -> None:
    if settings.SECKILL_SALE_EVENTS:
        outbox.announce_sale(event_type, stored_document(sale))


def announce_starts_and_ends() -> None:
    unended = Sale.objects.published().exclude(announced="ended")
    for word, due in (("started", Q(_HAS_STARTED, announced="")), ("ended", _HAS_ENDED)):
        with transaction.atomic():
            free = unended.filter(due).select_for_update(skip_locked=True, no_key=True)
            sales = list(free.order_by("pk")[:PAGE_ROWS])
            for sale in sales:
                announce(f"sale.{word}", sale)
            Sale.objects.filter(pk__in=[sale.pk for sale in sales]).update(announced=word)
