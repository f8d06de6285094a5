"""This module queues a raffle's result for those who did not win, no faster than it is sent.

So the queue stays short for a million entrants. Each page is committed with the mailing's progress,
which queues every entry once, and takes no lock of the sale.
"""

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, Q
from django.db.models.functions import Now

from inventory.database import PAGE_ROWS, run_sql
from inventory.models import DrawState, EntryRule, Sale, Variant
from orders.models import Mail, ResultMailing

# An entry with a positive rank came after the draw.
_QUEUE = """
    INSERT INTO orders_mail (entry_id, kind)
    SELECT id, %(kind)s FROM orders_entry
    WHERE id >= %(first)s AND id < %(beyond)s AND sale_id + 0 = %(sale)s
        AND state IN ('entered', 'waiting', 'lost') AND coalesce(rank, 0) <= 0 AND email <> ''"""


def queue_results() -> None:
    _start_mailings()
    unfinished = ResultMailing.objects.filter(next_entry__lte=F("last_entry"))
    due = Mail.objects.filter(kind=Mail.Kind.RESULT, due_at__lte=Now())
    while (sales := list(unfinished.values_list("pk", flat=True))) and due.count() < PAGE_ROWS:
        for sale_id in sales:
            _queue_a_page(sale_id)


def _start_mailings() -> None:
    """A raffle has its result once the draw's winners have their orders, or once it has ended."""
    to_offer = Variant.objects.filter(sale=OuterRef("pk"), has_waiters=True, sold__lt=F("stock"))
    is_served = Q(~Exists(to_offer), draw_state=DrawState.DRAWN)
    is_over = Q(closed_at__isnull=False) | Q(ends_at__lte=Now())
    raffles = Sale.objects.published().filter(entry=EntryRule.RAFFLE, archived_at=None)
    key = F("pk") + 0  # With a plain key, PostgreSQL may walk past the entries of all other sales.
    for sale in raffles.filter(is_served | is_over, resultmailing=None):
        ends = sale.entries.aggregate(next_entry=Min(key), last_entry=Max(key))
        if ends["last_entry"]:  # A raffle without entries may yet be given a later end.
            ResultMailing.objects.bulk_create(
                [ResultMailing(sale=sale, **ends)], ignore_conflicts=True
            )


@transaction.atomic
def _queue_a_page(sale_id: int) -> None:
    mailing = ResultMailing.objects.select_for_update().get(pk=sale_id)
    first, mailing.next_entry = mailing.next_entry, mailing.next_entry + PAGE_ROWS
    page = {"first": first, "beyond": mailing.next_entry}
    run_sql(_QUEUE, {"kind": Mail.Kind.RESULT.value, "sale": sale_id, **page})
    mailing.save(update_fields=["next_entry"])
