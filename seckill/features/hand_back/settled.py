"""A sale is settled when it has ended, and no purchase, order or payment of it is still open.

Units can come back even then, by a refund, and the sale is then settled once more.
"""

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now

from inventory.database import PAGE_ROWS
from inventory.journal import backlog
from inventory.models import UNSETTLED, Sale, Sales
from orders import outbox
from orders.models import Loss, Order, Payment


def settled_sales() -> Sales:
    """After a loss of commits, units look unsold that may not be, so that must be reviewed too."""
    waiting = Payment.objects.filter(state=Payment.State.WAITING).values("order_id")
    ended = Sale.objects.real().published().filter(~Q(closed_at=None) | Q(ends_at__lte=Now()))
    return (
        ended.filter(sold=F("paid") + F("refunded"))
        .exclude(pk__in=backlog.with_claims().values("sale"))
        .exclude(pk__in=Order.objects.filter(pk__in=waiting).values("sale"))
        .exclude(pk__in=Loss.objects.filter(reviewed=False).values("sale_id"))
    )


@transaction.atomic
def announce_settled_sales() -> None:
    """The event comes after `sale.ended`, and again only if there are units to hand back."""
    due = settled_sales().filter(UNSETTLED, announced="ended").order_by("pk")
    for sale in due.select_for_update(skip_locked=True, no_key=True)[:PAGE_ROWS]:
        if sale.unsold or not sale.settled_at_movement:
            outbox.announce_sale("sale.settled", sale)
        sale.settled_at_movement = sale.ledger_head
        sale.save(update_fields=["settled_at_movement"])
