"""Takes the names out of old sales, one short transaction at a time.

Only an archived sale is touched. It has left Redis, no order of it awaits payment, and its campaign
is over, so no limit needs the names any more. A sale is marked only after its last batch, and each
batch finds its own work, so the job may stop at any point.
"""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from inventory.database import PAGE_ROWS, in_pages
from inventory.idempotency import forget_http_answers
from inventory.journal.chains import one_of_each_chain
from inventory.locks import locked_sales, skipping_on_trouble
from inventory.models import ERASED, Block, Sale, Sales
from orders import outbox
from orders.models import Dispute, Entry, EventBatch, Loss, Order, RefusedCallback, RejectedClaim
from seckill.features.privacy import callbacks
from seckill.features.privacy.anonymising import anonymise_entries, anonymise_orders

LOOK_AGAIN = timedelta(days=1)  # A sale that still owes somebody is gone through this often.
# No query fetches more than one turn's work, so a turn ends before it runs out of a cut list.
BATCHES_PER_TURN = 50
_NAMED = ~Q(buyer__startswith=ERASED)
_UNFINISHED = Q(refund_due=True) | Q(dispute=Dispute.OPEN)


def anonymise_old_sales(*, now: datetime) -> None:
    if settings.SECKILL_RETENTION_DAYS:
        long_ago = now - timedelta(days=settings.SECKILL_RETENTION_DAYS)
        _anonymise_records(long_ago)
        for _ in itertools.islice(_chains(long_ago, now), BATCHES_PER_TURN):
            pass


def ended_before(time: datetime) -> Sales:
    archived = Sale.objects.exclude(archived_at=None)
    return archived.alias(end=Coalesce("closed_at", "ends_at")).filter(end__lt=time)


def _chains(long_ago: datetime, now: datetime) -> Iterator[None]:
    """A campaign's sales go together, since a buyer needs one alias in all of them."""
    old, published = ended_before(long_ago), Sale.objects.published()
    too_young = published.exclude(campaign=None).exclude(pk__in=old).values("campaign")
    due = old.filter(is_anonymous=False).exclude(names_checked_at__gt=now - LOOK_AGAIN)
    for sale in one_of_each_chain(due.exclude(campaign__in=too_young)):
        its_chain = Q(campaign=sale.campaign_id) if sale.campaign_id else Q(pk=sale.pk)
        with skipping_on_trouble("retention", sale.pk):
            yield from _sales(published.filter(its_chain), now)


def _sales(sales: Sales, now: datetime) -> Iterator[None]:
    sale_ids = list(sales.values_list("pk", flat=True))
    of_these = Q(orders__regex=f'"sale_id":({"|".join(map(str, sale_ids))}),')
    # Only an unpacked event can be found by its order.
    last = EventBatch.objects.filter(of_these).aggregate(pk=Max("pk", default=0))["pk"]
    while EventBatch.objects.filter(pk__lte=last).exists():
        outbox.unpack()
        yield
    since_then = EventBatch.objects.filter(of_these, created_at__gt=Now() - timedelta(hours=1))
    named = Order.objects.filter(_NAMED, sale__in=sale_ids)
    finished = named.exclude(buyer__in=named.filter(_UNFINISHED).values("buyer"))
    buyers = finished.values_list("buyer", flat=True).distinct()
    for page in in_pages(buyers[: BATCHES_PER_TURN * PAGE_ROWS]):
        with locked_sales(sales):
            theirs = list(named.filter(buyer__any=page).order_by("pk"))
            callbacks.cut_down(callbacks.callbacks_of({each.pk for each in theirs}), page)
            anonymise_orders(theirs, batches=since_then.all())
        yield
    yield from _entries(Entry.objects.filter(sale__in=sale_ids))
    RejectedClaim.objects.filter(sale__in=sale_ids).update(content=ERASED)
    for sale_id in sale_ids:
        forget_http_answers(containing=b'"sale":%d,' % sale_id)
    sales.update(is_anonymous=not named.exists(), names_checked_at=now)


def _entries(entries: QuerySet[Entry]) -> Iterator[None]:
    keys = entries.filter(_NAMED).values_list("pk", flat=True)
    for page in in_pages(keys[: BATCHES_PER_TURN * PAGE_ROWS]):
        anonymise_entries(Entry.objects.filter(pk__any=page))
        yield


def _anonymise_records(long_ago: datetime) -> None:
    """These may belong to no sale, so each goes by its own age."""
    refused = RefusedCallback.objects.filter(received_at__lt=long_ago)
    callbacks.cut_down(refused.exclude(content__startswith=ERASED)[:PAGE_ROWS])
    for loss in Loss.objects.filter(reviewed=True, created_at__lt=long_ago):
        if (orders := [order | {"buyer": ERASED} for order in loss.orders]) != loss.orders:
            Loss.objects.filter(pk=loss.pk).update(orders=orders)
    of_blocks = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(Block))
    lifted = of_blocks.exclude(object_repr__in=Block.objects.values("buyer"))
    lifted.filter(action_time__lt=long_ago).exclude(object_repr="").update(object_repr="")
