"""An operator records money that moved where Seckill cannot see it: a payment, or a refund.

The functions for an order refresh it, and say what they changed.
"""

import uuid
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.database import database_now
from inventory.locks import bounded_transaction, locked_sale
from inventory.models import Sale
from orders import lifecycle, outbox
from orders.lifecycle import Why
from orders.models import PAID_ITS_ORDER, Notice, NoticeKind, Order, Payment, Status
from orders.payments import transitions
from orders.payments.apply import BY_OPERATOR, apply_locked
from orders.payments.facts import SUCCEEDED, Callback
from orders.payments.record import record_payments
from seckill.features.refunds import refunds
from seckill.features.refunds.plans import Plan, plan_refund
from seckill.features.refunds.tally import tally

State = Payment.State
UNPAID = (Status.PENDING, Status.EXPIRED, Status.CANCELLED)


def pay_order(*, order: Order, payment_id: str, why: Why) -> bool:
    """Record money that came another way. If it cannot pay its order, it is kept as owed.

    Return whether anything changed. `why_not_paid` then says what stood in its way.
    """
    with locked_sale(order.sale_id) as sale:
        order.refresh_from_db()
        known = Payment.objects.exclude(state=State.FAILED).filter(payment_id=payment_id)
        its = known.filter(order_id=order.pk)
        if its.filter(PAID_ITS_ORDER).exists():
            return False
        if kept := its.filter(provider=BY_OPERATOR).first():
            changed = _pay_after_all(sale, order, kept, why)
        elif known.exists():
            raise Problem(Code.KEY_REUSED, _("Another payment has this ID."))
        else:
            lifecycle.require(order, *UNPAID)
            facts = SUCCEEDED, payment_id, order.pk, order.amount, order.currency
            record_payments([(Callback(*facts, provider=BY_OPERATOR), database_now())])
            _judge(sale, known.get(), why)
            changed = True
    order.refresh_from_db()
    return changed


def why_not_paid(payment_id: str) -> str:
    """Explain a payment that was recorded and did not pay its order. For any other, say nothing."""
    payment = Payment.objects.exclude(reason="").filter(payment_id=payment_id).first()
    if not (payment and payment.obstacle):
        return ""
    if payment.is_owed:
        text = _("The payment was recorded, and is owed back, since it cannot pay the order. %s")
    else:
        text = _("The payment was recorded, and has been refunded. It did not pay the order. %s")
    return text % payment.get_obstacle_display()


def refund_order(*, order: Order, restock: bool, why: Why, **part: Any) -> Plan:
    """Note one refund, and return what it did. `plan_refund` says what `part` may have."""
    with locked_sale(order.sale_id) as sale:
        plan = plan_refund(order, restock=restock, **part)
        if plan.payment and plan.amount:
            _record(plan.payment, plan.amount, plan.extra_amount)
        if plan.units or plan.amount:
            _refund(sale, order, plan, why)
        if plan.returning:
            refunds.restock(sale, order.pk, plan.returning, why)
    order.refresh_from_db()
    return plan


def mark_refunded(*, payment: Payment, why: Why | None = None) -> Payment:
    """Note that the shop has given back what it owed of this payment."""
    order = Order.objects.filter(pk=payment.order_id).first()
    with locked_sale(order.sale_id) if order else bounded_transaction() as sale:
        payment = Payment.objects.select_for_update().get(pk=payment.pk)
        if payment.is_owed:
            sums = tally(payment, refunds.notices_of(payment))
            money = payment.refunded_amount + payment.owed_amount - sums.money.recorded
            _record(payment, money, sums.extra.refunded + sums.extra.failed - sums.extra.recorded)
            refunds.take_stock(sale, payment, why or {}, is_final=payment.state == State.REFUND_DUE)
        elif payment.state != State.REFUNDED:
            raise Problem(Code.INVALID_TRANSITION, _("No refund is due for this payment."))
    return payment


def _judge(sale: Sale, payment: Payment, why: Why) -> Payment:
    (judged,) = apply_locked(sale, [payment.pk], why).values()
    if judged.state == State.WAITING:
        raise Problem(Code.UNAVAILABLE)
    return judged


def _pay_after_all(sale: Sale, order: Order, payment: Payment, why: Why) -> bool:
    """Judge an owed payment again, since its obstacle may have gone, as when a sale is resumed."""
    is_untouched = payment.state == State.REFUND_DUE and not refunds.notices_of(payment)
    if not (is_untouched and order.status == Status.EXPIRED):
        return False
    with transaction.atomic():
        transitions.move(transitions.JUDGE_AGAIN, payment, reason="", obstacle="")
        judged = _judge(sale, payment, why)
        if judged.state == State.APPLIED:
            return True
        transaction.set_rollback(True)  # The shop has already heard that it is owed.
    transitions.amend(payment, obstacle=judged.obstacle)
    return False


def _refund(sale: Sale, order: Order, plan: Plan, why: Why) -> None:
    is_final = plan.units == order.quantity - order.refunded_quantity
    if plan.units and not is_final:
        refunds.refund_units(sale, order.pk, plan.units)
    if plan.payment:
        payment = Payment.objects.select_for_update().get(pk=plan.payment.pk)
        refunds.take_stock(sale, payment, why, is_final=is_final)
    elif is_final:
        refunds.mark_order_refunded(sale, order.pk, why)
    else:
        outbox.announce("order.partly_refunded", [order.pk], why)


def _record(payment: Payment, amount: Decimal, extra_amount: Decimal) -> None:
    Notice.objects.create(
        kind=NoticeKind.RECORDED,
        payment_id=payment.payment_id,
        order_id=payment.order_id,
        refund_id=uuid.uuid4().hex,
        amount=amount,
        extra_amount=extra_amount,
        currency=payment.currency,
        received_at=timezone.now(),
        is_waiting=False,
    )
