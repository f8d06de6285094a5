"""This module records money that is owed back or was given back. Only the shop makes refunds."""

from django.db.models import Exists
from django.utils import timezone

from inventory.common.errors import Code, Problem
from inventory.locks import bounded_transaction, locked_sale
from orders.documents import payment_document
from orders.events import outbox
from orders.models import Order, Payment

State = Payment.State


def mark_refunded(*, payment: Payment) -> Payment:
    # The sale's lock keeps the order's `refund_due` in agreement with all of its payments.
    order = Order.objects.filter(pk=payment.order_id).first()
    with locked_sale(order.sale_id) if order else bounded_transaction():
        payment = Payment.objects.select_for_update().get(pk=payment.pk)
        if payment.state == State.REFUND_DUE:
            note_refunded(payment)
    if payment.state != State.REFUNDED:
        raise Problem(Code.INVALID_TRANSITION, "No refund is due for this payment.")
    return payment


def owe(payment: Payment, reason: Payment.Reason) -> None:
    payment.state, payment.reason = State.REFUND_DUE, reason
    save_with_its_order(payment)
    outbox.announce("order.refund_due", [payment.order_id], {"payment": payment_document(payment)})


def note_refunded(payment: Payment) -> None:
    payment.state, payment.refunded_at = State.REFUNDED, timezone.now()
    payment.refunded_amount = payment.amount
    save_with_its_order(payment)


def save_with_its_order(payment: Payment) -> None:
    payment.save()
    due = Payment.objects.filter(order_id=payment.order_id, state=State.REFUND_DUE)
    Order.objects.filter(pk=payment.order_id).update(refund_due=Exists(due))
