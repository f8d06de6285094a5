"""News of a payment also moves its checkout on, and says whether money is on its way.

While it is, the order has `payment_processing`: its buyer is not asked to pay, and cannot cancel.
"""

from django.db import transaction
from django.db.models.functions import Now

from inventory.locks import bounded_transaction
from orders.models import Checkout, Order
from orders.models.checkouts import Checkouts
from orders.payments.facts import FAILED, PROCESSING, RESERVED, SUCCEEDED, Callback, News

State = Checkout.State


def follow(recorded: list[News]) -> None:
    callbacks = [each for each in recorded if isinstance(each, Callback)]
    _end_paid_checkouts([each for each in callbacks if each.remote_id and each.kind == SUCCEEDED])
    for callback in callbacks:
        if callback.kind in (PROCESSING, RESERVED):
            _begin_processing(callback)
        elif callback.kind == FAILED:
            # Events come in any order, so only its provider's answer closes a checkout.
            _checkout_of(callback).unended().update(ask_at=Now())
            _end_processing(callback.order_id)


def end_closed(checkout: Checkout) -> None:
    """End a checkout that can no longer be paid. Money that was on its way there will not come."""
    row = Checkout.objects.filter(pk=checkout.pk)
    with bounded_transaction():
        _lock(checkout.order_id)
        was_being_paid = not checkout.provider or row.filter(state=State.PROCESSING).exists()
        row.end(State.CLOSED, error="")
        if was_being_paid:
            _end_processing(checkout.order_id)


def _end_processing(order_id: int) -> None:
    marked = Order.objects.filter(pk=order_id, payment_processing=True)
    marked.exclude(checkout__state=State.PROCESSING).update(payment_processing=False)


def _lock(order_id: int) -> None:
    """An order is always locked before its checkouts."""
    Order.objects.filter(pk=order_id).select_for_update(no_key=True).exists()


def _begin_processing(callback: Callback) -> None:
    with bounded_transaction():
        _lock(callback.order_id)
        its = _checkout_of(callback)
        # News of a checkout that has ended is out of date.
        if its.unended().update(state=State.PROCESSING) or not its.exists():
            unmarked = Order.objects.filter(pk=callback.order_id, payment_processing=False)
            unmarked.update(payment_processing=True)


def _end_paid_checkouts(paid: list[Callback]) -> None:
    """A provider that has told of a checkout's payment need not be asked about it."""
    if paid:
        theirs = Checkout.objects.filter(
            order_id__in=[each.order_id for each in paid],
            remote_id__in=[each.remote_id for each in paid],
        )
        with transaction.atomic():  # The record waits for no lock. Beat asks about those it skips.
            free = theirs.select_for_update(skip_locked=True).values("pk")
            Checkout.objects.filter(pk__in=free).end(State.PAID, error="")


def _checkout_of(callback: Callback) -> Checkouts:
    named = Checkout.objects.filter(order_id=callback.order_id, remote_id=callback.remote_id)
    return named.exclude(remote_id="")
