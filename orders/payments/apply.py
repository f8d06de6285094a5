"""A recorded payment either pays its order or is owed back, and this module decides which.

It works on one sale at a time under the sale's lock, so a payment cannot race with an expiry. A
payment for an expired order may revive the order, if its units are still free.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone
from redis import RedisError

from inventory.common.money import same_currency
from inventory.database import in_pages
from inventory.journal import backlog
from inventory.live import SaleMissing
from inventory.locks import bounded_transaction, locked_sale, require_locked, skipping_on_trouble
from inventory.models import Block, LatePayment, Sale
from orders import lifecycle, outbox
from orders.lifecycle import Why
from orders.models import Order, Payment, Status
from orders.payments import transitions
from orders.payments.transitions import move

ORDER_WAIT = timedelta(hours=1)
BEHIND_S = 60
GIVE_UP_BATCH = 500
BY_OPERATOR = "operator"  # This is the `provider` of a payment that an operator recorded.
State, Reason, Obstacle = Payment.State, Payment.Reason, Payment.Obstacle


def apply_payments(*, payments: QuerySet[Payment]) -> dict[int, Payment]:
    """Apply the waiting payments, except those whose order is not stored or whose sale is busy.

    The result maps the primary key of each payment that was dealt with to its present row.
    """
    sale_of_order = Subquery(Order.objects.filter(pk=OuterRef("order_id")).values("sale"))
    waiting = payments.filter(state=State.WAITING).annotate(sale=sale_of_order).order_by("pk")
    by_sale = defaultdict(list)
    for pk, sale_id in waiting.values_list("pk", "sale"):
        if sale_id:
            by_sale[sale_id].append(pk)
    done: dict[int, Payment] = {}
    for sale_id, pks in by_sale.items():
        with skipping_on_trouble("payments", sale_id):
            for batch in in_pages(pks):
                with locked_sale(sale_id) as sale:
                    applied = apply_locked(sale, batch, {})
                done |= applied
    return done


def apply_waiting_payments(*, now: datetime) -> None:
    """Apply the payments that had to wait, and give up on orders that never came."""
    apply_payments(payments=Payment.objects.all())
    stored = Exists(Order.objects.filter(pk=OuterRef("order_id")))
    unknown = Payment.objects.filter(
        ~stored, state=State.WAITING, received_at__lte=now - ORDER_WAIT
    )
    if not unknown.exists() or _settlement_is_behind():
        return
    with bounded_transaction():
        for payment in unknown.select_for_update(skip_locked=True)[:GIVE_UP_BATCH]:
            if payment.provider:  # A provider also reports payments for the shop's other goods.
                move(transitions.DISMISS, payment)
            else:
                owe(payment, Reason.UNKNOWN_ORDER)


def apply_locked(sale: Sale, pks: list[int], why: Why) -> dict[int, Payment]:
    """Apply those of these payments that wait. The caller has locked their orders' sale."""
    require_locked(sale.pk)
    payments = Payment.objects.select_for_update().filter(pk__any=pks).order_by("pk").in_bulk()
    waiting = [payment for payment in payments.values() if payment.state == State.WAITING]
    theirs = Order.objects.filter(pk__any=[payment.order_id for payment in waiting])
    facts = theirs.values_list("pk", "status", "amount", "currency", named=True)
    orders = {order.pk: order for order in facts}
    applied, others = [], []
    for payment in waiting:
        order = orders.get(payment.order_id)
        if order and order.status == Status.PENDING and not _mismatch(payment, order):
            del orders[order.pk]  # A second payment for this order goes to `others`.
            applied.append(payment)
        else:
            others.append(payment)
    transitions.move_all(transitions.APPLY, applied)
    lifecycle.mark_paid(sale, [payment.order_id for payment in applied], why)
    _judge_others(sale, others, why)
    return payments


def owe(payment: Payment, reason: Payment.Reason, obstacle: str = "") -> None:
    """Note that a locked payment is owed back. Only the shop makes refunds."""
    move(transitions.OWE, payment, reason=reason, obstacle=obstacle)
    outbox.announce_payment("order.refund_due", payment)


def _owe_unless_nothing(payment: Payment, reason: Payment.Reason, obstacle: str = "") -> None:
    if payment.amount:
        owe(payment, reason, obstacle)
    else:
        now = timezone.now()
        move(transitions.REFUND, payment, reason=reason, obstacle=obstacle, refunded_at=now)


def _mismatch(payment: Payment, order: Any) -> Payment.Reason | None:
    if not same_currency(payment.currency, order.currency):
        return Reason.WRONG_CURRENCY
    price = payment.amount - payment.extra_amount + payment.discount_amount
    return Reason.WRONG_AMOUNT if price != order.amount else None


def _judge_others(sale: Sale, payments: list[Payment], why: Why) -> None:
    """Decide the payments that are late, repeated, for a free order, or for the wrong amount."""
    orders = Order.objects.in_bulk([payment.order_id for payment in payments])
    redis_answers = True
    for payment in payments:
        order = orders[payment.order_id]
        if _mismatch(payment, order) or order.status not in (Status.EXPIRED, Status.CANCELLED):
            _apply_or_refuse(payment, order)
        elif obstacle := _obstacle_to_revival(sale, order, payment):
            _owe_unless_nothing(payment, Reason.LATE, obstacle)
        elif redis_answers:
            try:
                obstacle = lifecycle.take_units_again(sale, order)
            except lifecycle.OffersComeFirst:
                continue
            except (RedisError, SaleMissing):
                redis_answers = False  # Late payments wait until Redis can say if a unit is free.
                continue
            if obstacle:
                _owe_unless_nothing(payment, Reason.LATE, obstacle)
            else:
                order.status = Status.PAID
                move(transitions.APPLY, payment)
                lifecycle.revive(sale, order.pk, why)


def _obstacle_to_revival(sale: Sale, order: Order, payment: Payment) -> str:
    """Return what keeps the payment from reviving its order, even if the units are free.

    A sale that an operator has stopped is an obstacle, since that sale's stock may be in doubt.
    """
    was_in_time = min(payment.paid_at or payment.received_at, payment.received_at) <= order.pay_by
    is_welcome = was_in_time or sale.late_payment == LatePayment.ACCEPT
    is_welcome |= payment.provider == BY_OPERATOR
    applies = {
        Obstacle.CANCELLED: order.status == Status.CANCELLED,
        Obstacle.ARCHIVED: sale.archived_at,
        Obstacle.ENDED: sale.closed_at,
        Obstacle.TOO_LATE: not is_welcome,
        Obstacle.PAUSED: sale.paused,
    }
    if obstacle := next(filter(applies.get, applies), ""):
        return obstacle
    return Obstacle.BLOCKED if Block.objects.filter(buyer=order.buyer).exists() else ""


def _apply_or_refuse(payment: Payment, order: Order) -> None:
    """Refuse the payment, unless it is a free order's first, of 0 or for the shipping."""
    is_paid, mismatch = order.status == Status.PAID, _mismatch(payment, order)
    earlier = Payment.objects.filter(order_id=order.pk, state=State.APPLIED)
    if is_paid and not (mismatch or order.amount or earlier.exists()):
        move(transitions.APPLY, payment)
    elif mismatch and (payment.amount or order.amount):
        owe(payment, mismatch)
    else:
        _owe_unless_nothing(payment, Reason.TWICE if is_paid else Reason.LATE)


def _settlement_is_behind() -> bool:
    """Say whether a missing order may still be among the claims, as after a long outage."""
    waiting = backlog.backlogs(backlog.with_claims().filter(reason=""))
    return any(each.age_s > BEHIND_S for each in waiting.values())
