"""Beat closes the checkouts of overdue orders, lets those orders expire, and deletes old ones."""

import atexit
import functools
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q

from inventory.common.supervision import surviving
from inventory.database import database_now, in_pages
from inventory.locks import bounded_transaction
from orders.lifecycle import expire_orders
from orders.models import Checkout, Order, Payment
from orders.payments.receivers import expiry_horizon
from seckill.features.checkouts.closer import Closer
from seckill.features.checkouts.closing import start_closing_overdue

KEEP_ENDED = timedelta(days=90)
DELETED_PER_TURN = 50_000


@functools.cache
def _closer() -> Closer:
    closer = Closer()
    atexit.register(closer.close)
    return closer


def sweep_checkouts() -> None:
    """Orders with a checkout may wait in their thousands, so they are gone through less often."""
    with surviving("checkouts"):
        start_closing_overdue(now=database_now())
    expire_orders(now=expiry_horizon(), among=Q(checkouts__gt=0))


def close_checkouts() -> None:
    _closer().run()


def forget_ended_checkouts(*, now: datetime) -> None:
    """An order's checkouts go together with its count. An archived sale's orders get no new ones.

    Those that the audit may have something to say about stay.
    """
    is_young = Q(created_at__gte=now - KEEP_ENDED)
    first_young = Checkout.objects.filter(is_young).order_by("pk").first()  # This bounds the scan.
    old = Checkout.objects.filter(pk__lt=first_young.pk) if first_young else Checkout.objects.all()
    lacks_payment = ~Exists(Payment.objects.filter(order_id=OuterRef("order")))
    needed = Checkout.objects.filter(
        is_young | Q(state__in=Checkout.UNENDED) | Q(lacks_payment, state=Checkout.State.PAID),
        order=OuterRef("order"),
    )
    done = old.filter(~Exists(needed), order__refund_due=False, order__sale__archived_at__lt=now)
    for order_ids in in_pages(done.values_list("order", flat=True)[:DELETED_PER_TURN]):
        with bounded_transaction():
            Order.objects.filter(pk__any=order_ids).update(checkouts=0)
            Checkout.objects.filter(order__in=order_ids).delete()


JOBS = [(sweep_checkouts, 1), (close_checkouts, 0.25)]
CHORES = [forget_ended_checkouts]
