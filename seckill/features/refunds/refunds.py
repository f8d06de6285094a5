"""This module changes a payment and its order when money was given back, or lost in a dispute.

The caller of each function has locked the payment's row, and its order's sale if it has an order.
"""

from django.utils import timezone

from inventory.locks import require_locked
from inventory.models import Sale, StockMovement
from orders import lifecycle, outbox
from orders import transitions as order_transitions
from orders.lifecycle import Why
from orders.models import Notice, NoticeKind, Payment
from orders.outbox import announce_payment
from orders.payments import transitions
from orders.payments.transitions import amend, move
from seckill.features.refunds.tally import refunded_at_least, tally

State, Reason = Payment.State, Payment.Reason


def notices_of(payment: Payment) -> list[Notice]:
    return list(Notice.objects.filter(payment_id=payment.payment_id).order_by("pk"))


def take_stock(sale: Sale | None, payment: Payment, why: Why, *, is_final: bool = False) -> None:
    """Bring a payment and its order into line with all of the payment's notices.

    With `is_final`, an operator says that the refunds are complete, even if some money is kept.
    """
    notices = notices_of(payment)
    sums, kinds = tally(payment, notices), {notice.kind for notice in notices}
    was_owed, before = payment.is_owed, Payment.objects.get(pk=payment.pk)
    amend(
        payment,
        refunded_amount=max(sums.money.refunded, refunded_at_least(payment, notices)),
        refunded_extra_amount=sums.extra.refunded,
        failed_refund_amount=sums.money.failed,
        lost_amount=sums.lost,
        dispute=sums.dispute,
    )
    is_whole = payment.refunded_amount == payment.amount and (
        payment.amount or NoticeKind.REFUND in kinds
    )
    is_made_good = payment.reason == Reason.REFUND_FAILED and not sums.money.failed
    if payment.state == State.REFUNDED:
        if payment.refunded_amount < before.refunded_amount:
            _undo_refund(sale, payment)
    elif is_whole or is_final or is_made_good:
        move(transitions.REFUND, payment, refunded_at=timezone.now())
        if sale and before.state == State.APPLIED:
            mark_order_refunded(sale, payment.order_id, why)
    elif payment.state == State.APPLIED and (why or sums.money.refunded > before.refunded_amount):
        announce_payment("order.partly_refunded", payment, why)
    if sale or payment.reason:  # A payment with neither was for the shop's other goods.
        if sums.money.failed > before.failed_refund_amount or (payment.is_owed and not was_owed):
            announce_payment("order.refund_due", payment)
        if (payment.dispute, payment.lost_amount) != (before.dispute, before.lost_amount):
            announce_payment("order.disputed", payment)


def mark_order_refunded(sale: Sale, order_id: int, why: Why) -> None:
    for order in order_transitions.move(order_transitions.REFUND, [order_id]):
        _count_as_refunded(sale, order.quantity - order.refunded_quantity)
        outbox.announce("order.refunded", [order.id], why)


def refund_units(sale: Sale, order_id: int, units: int) -> None:
    """Count some of a paid order's units as refunded. At least one must stay paid."""
    if order_transitions.move(order_transitions.REFUND_PART, [order_id], units=units):
        _count_as_refunded(sale, units)


def restock(sale: Sale, order_id: int, units: int, why: Why) -> None:
    """Put this many of an order's refunded units back on sale."""
    require_locked(sale.pk)
    for transition in (order_transitions.RESTOCK, order_transitions.RESTOCK_PART):
        for order in order_transitions.move(transition, [order_id], units=units):
            sale.refunded -= units
            returned = order._replace(quantity=units)
            lifecycle.release(sale, [returned], StockMovement.Kind.REFUNDED, why)


def _undo_refund(sale: Sale | None, payment: Payment) -> None:
    if payment.reason:
        move(transitions.OWE_AGAIN, payment, refunded_at=None)
    elif sale is None:
        move(transitions.DISMISS_AGAIN, payment, refunded_at=None)
    elif _make_paid_again(sale, payment.order_id):
        move(transitions.APPLY_AGAIN, payment, refunded_at=None)
    elif payment.failed_refund_amount:  # The order's units are back on sale, so it stays refunded.
        move(transitions.OWE_AGAIN, payment, refunded_at=None, reason=Reason.REFUND_FAILED)


def _make_paid_again(sale: Sale, order_id: int) -> bool:
    """Make an order paid again after its refund failed, unless its units have all gone back.

    No `order.paid` is announced, since a shop might answer that by shipping a second time.
    """
    moved = order_transitions.move(order_transitions.UNDO_REFUND, [order_id])
    for order in moved:
        _count_as_refunded(sale, order.refunded_quantity - order.quantity)
    return bool(moved)


def _count_as_refunded(sale: Sale, units: int) -> None:
    require_locked(sale.pk)
    sale.paid, sale.refunded = sale.paid - units, sale.refunded + units
    sale.save(update_fields=["paid", "refunded"])
