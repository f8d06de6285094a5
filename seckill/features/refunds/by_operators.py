"""An operator records money that moved where Seckill cannot see it: a payment, or a refund.

The functions for an order refresh it, and return whether they changed anything.
"""

import uuid
from decimal import Decimal

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.common.money import decimals_of, fits, with_currency
from inventory.database import database_now
from inventory.locks import bounded_transaction, locked_sale
from inventory.models import Sale
from orders import lifecycle, outbox
from orders.documents import refunded_units
from orders.lifecycle import Why
from orders.models import PAID_ITS_ORDER, Notice, NoticeKind, Order, Payment, Status
from orders.payments.apply import BY_OPERATOR, apply_locked
from orders.payments.facts import SUCCEEDED, Callback
from orders.payments.record import record_payments
from seckill.features.refunds import refunds
from seckill.features.refunds.tally import ZERO, tally

State = Payment.State


def pay_order(*, order: Order, payment_id: str, why: Why) -> bool:
    """Pay an order with money that came another way. If that cannot be, nothing is recorded."""
    with locked_sale(order.sale_id) as sale:
        order.refresh_from_db()
        known = Payment.objects.exclude(state=State.FAILED).filter(payment_id=payment_id)
        if known.filter(PAID_ITS_ORDER, order_id=order.pk).exists():
            return False
        if known.exists():
            raise Problem(Code.KEY_REUSED, _("Another payment has this ID."))
        lifecycle.require(order, Status.PENDING, Status.EXPIRED)
        facts = SUCCEEDED, payment_id, order.pk, order.amount, order.currency
        record_payments([(Callback(*facts, provider=BY_OPERATOR), database_now())])
        (payment,) = apply_locked(sale, [known.get().pk], why).values()
        if payment.state == State.WAITING:
            raise Problem(Code.UNAVAILABLE)
        if payment.state != State.APPLIED:
            detail = _("The order has expired, and cannot get its units back.")
            raise Problem(Code.INVALID_TRANSITION, detail)
    order.refresh_from_db()
    return True


def refund_order(
    *,
    order: Order,
    restock: bool,
    why: Why,
    quantity: int | None = None,
    amount: Decimal | None = None,
    key: str = "",
) -> bool:
    """Note one refund, of all that is left unless `quantity` or `amount` says otherwise.

    A second call with the same `key` changes nothing. Without one, a part counts each time.
    """
    with locked_sale(order.sale_id) as sale:
        lifecycle.require(order, Status.PAID, Status.REFUNDED)
        paying = Payment.objects.filter(PAID_ITS_ORDER, order_id=order.pk)
        payment = paying.select_for_update().order_by("pk").first()
        payment_id = payment.payment_id if payment else ""
        earlier = Notice.objects.filter(
            kind=NoticeKind.RECORDED, payment_id=payment_id, order_id=order.pk
        )
        if key and earlier.filter(refund_id=key).exists():
            return False
        is_paid, last = order.status == Status.PAID, earlier.order_by("pk").last()
        if not is_paid and last and amount == last.amount:
            amount = None  # This repeats the request that ended the order.
        units, money = _what_is_refunded(order, payment, quantity, amount, restock=restock)
        returning = _units_to_return(order, quantity, units) if restock else 0
        if not (units or money or returning):
            return False
        _record(payment_id, order.pk, money, order.currency, key)
        if units or money:
            _refund(sale, order, payment, units, why)
        if returning:
            refunds.restock(sale, order.pk, returning, why)
    order.refresh_from_db()
    return True


def mark_refunded(*, payment: Payment) -> Payment:
    """Note that the shop has given back what it owed of this payment."""
    order = Order.objects.filter(pk=payment.order_id).first()
    with locked_sale(order.sale_id) if order else bounded_transaction() as sale:
        payment = Payment.objects.select_for_update().get(pk=payment.pk)
        if payment.is_owed:
            total = payment.refunded_amount + payment.failed_refund_amount
            if payment.reason not in ("", Payment.Reason.REFUND_FAILED):
                total = payment.amount
            money = total - _recorded(payment)
            _record(payment.payment_id, payment.order_id, money, payment.currency)
            refunds.take_stock(sale, payment, {}, is_final=payment.state == State.REFUND_DUE)
        elif payment.state != State.REFUNDED:
            raise Problem(Code.INVALID_TRANSITION, _("No refund is due for this payment."))
    return payment


def _what_is_refunded(
    order: Order,
    payment: Payment | None,
    quantity: int | None,
    amount: Decimal | None,
    *,
    restock: bool,
) -> tuple[int, Decimal]:
    """Return the units and the money of this refund, working out whichever was not given."""
    paid_units = order.quantity - refunded_units(order)
    recorded = _recorded(payment) if payment else ZERO
    goods, left = ZERO, ZERO
    if payment:
        goods, left = payment.amount - payment.extra_amount, payment.amount - recorded
    if amount is not None and not fits(amount, order.currency):
        raise ValidationError({"amount": _("It has too many decimals for %s.") % order.currency})
    if amount is not None and amount > left:
        most = with_currency(left, order.currency)
        raise ValidationError({"amount": _("At most %s can still be refunded.") % most})
    if quantity and quantity > (paid_units or order.quantity):
        raise ValidationError({"quantity": _("At most %s can still be refunded.") % paid_units})
    if order.status == Status.REFUNDED:
        return 0, amount or ZERO
    if quantity is None:
        quantity = paid_units if amount is None or restock or recorded + amount >= goods else 0
    if amount is None:
        share = round(goods * quantity / order.quantity, decimals_of(order.currency))
        amount = left if quantity == paid_units else min(left, share)
    return quantity, amount


def _units_to_return(order: Order, quantity: int | None, units: int) -> int:
    """A `quantity` returns that many. Without one, every refunded unit that is still out does."""
    still_out = 0 if order.restocked else refunded_units(order) + units - order.returned_quantity
    if quantity and 0 < still_out < quantity:
        raise ValidationError({"quantity": _("At most %s can still be returned.") % still_out})
    return min(quantity or still_out, still_out)


def _refund(sale: Sale, order: Order, payment: Payment | None, units: int, why: Why) -> None:
    is_final = units == order.quantity - order.refunded_quantity
    if units and not is_final:
        refunds.refund_units(sale, order.pk, units)
    if payment:
        refunds.take_stock(sale, payment, why, is_final=is_final)
    elif is_final:
        refunds.mark_order_refunded(sale, order.pk, why)
    else:
        outbox.announce("order.partly_refunded", [order.pk], why)


def _recorded(payment: Payment) -> Decimal:
    return tally(payment, refunds.notices_of(payment)).recorded


def _record(payment_id: str, order_id: int, amount: Decimal, currency: str, key: str = "") -> None:
    Notice.objects.create(
        kind=NoticeKind.RECORDED,
        payment_id=payment_id,
        order_id=order_id,
        refund_id=key or uuid.uuid4().hex,
        amount=amount,
        currency=currency,
        received_at=timezone.now(),
        is_waiting=False,
    )
