"""A plan says what an operator's refund will do: its money, its units, and those that go on sale.

The operator gives some of those, and the rest is worked out. Where that would be a guess, the
operator is asked. Nothing here writes, so the admin can show a plan before it is carried out.
"""

from decimal import Decimal
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.common.errors import Code, Problem
from inventory.common.money import decimals_of, fits, with_currency
from orders import lifecycle
from orders.documents import refunded_units
from orders.models import OWED, PAID_ITS_ORDER, NoticeKind, Order, Payment, Status
from seckill.features.refunds.refunds import notices_of
from seckill.features.refunds.tally import ZERO, tally


class Plan(NamedTuple):
    payment: Payment | None  # A free order may have no payment.
    amount: Decimal
    extra_amount: Decimal  # This is the shipping and tax inside `amount`.
    units: int  # This many more units count as refunded.
    returning: int  # This many refunded units go back on sale.

    @property
    def is_empty(self) -> bool:
        return not (self.amount or self.units or self.returning)


def plan_refund(
    order: Order,
    *,
    restock: bool,
    quantity: int | None = None,
    amount: Decimal | None = None,
    extra_amount: Decimal | None = None,
    payment_id: str = "",
) -> Plan:
    """Plan a refund of the payment that paid an order. The caller has locked the order's sale."""
    lifecycle.require(order, Status.PAID, Status.REFUNDED)
    left, extra = _Left(order), extra_amount or ZERO
    if amount is None and extra and not quantity:
        amount = extra
    goods = (amount or ZERO) - extra
    if order.status == Status.REFUNDED and amount == left.last_recorded:
        amount = extra = ZERO  # This repeats the request that ended the order.
    left.check(quantity, amount, extra)
    units = _units(left, quantity, amount, extra, restock=restock)
    if amount is None:
        amount = _money(left, quantity, units, extra)
    returning = _returning(left, quantity, goods, units) if restock else 0
    if amount or payment_id:
        _require_the_right_payment(order, left.payment, payment_id)
    return Plan(left.payment, amount, extra, units, returning)


def paying(order: Order) -> Payment | None:
    return Payment.objects.filter(PAID_ITS_ORDER, order_id=order.pk).order_by("pk").first()


def has_refunds(order: Order) -> bool:
    payment = paying(order)
    return bool(refunded_units(order) or (payment and payment.refunded_amount))


class _Left:
    """This is what an operator can still refund of an order.

    Only operators' own records count against it, since they may record what a provider reported.
    """

    def __init__(self, order: Order) -> None:
        self.order, self.payment = order, paying(order)
        self.units = order.quantity - refunded_units(order)
        self.unreturned = 0 if order.restocked else refunded_units(order) - order.returned_quantity
        self.price = self.money = self.extra = self.refunded_goods = self.last_recorded = ZERO
        if payment := self.payment:
            notices = notices_of(payment)
            sums = tally(payment, notices)
            self.price = payment.amount - payment.extra_amount
            self.money = payment.amount - sums.money.recorded
            self.extra = payment.extra_amount - sums.extra.recorded
            self.refunded_goods = payment.refunded_amount - payment.refunded_extra_amount
            recorded = [each.amount for each in notices if each.kind == NoticeKind.RECORDED]
            self.last_recorded = next(filter(None, reversed(recorded)), ZERO)

    def price_of(self, units: int) -> Decimal:
        return round(self.price * units / self.order.quantity, decimals_of(self.order.currency))

    def units_worth(self, goods: Decimal) -> int:
        """Return how many units this is the exact price of, or 0 if it is no such price."""
        if not self.price:
            return 0
        units = min(self.order.quantity, round(goods * self.order.quantity / self.price))
        return units if goods >= self.price or self.price_of(units) == goods else 0

    def check(self, quantity: int | None, amount: Decimal | None, extra: Decimal) -> None:
        currency, too_much = self.order.currency, _("At most %s can still be refunded.")
        most_extra = min(self.extra, self.money)
        for name, asked, most in (
            ("extra_amount", extra, most_extra),
            ("amount", amount, self.money),
        ):
            if asked and not fits(asked, currency):
                raise ValidationError({name: _("It has too many decimals for %s.") % currency})
            if asked and asked > most:
                raise ValidationError({name: too_much % with_currency(most, currency)})
        if amount is not None and extra > amount:
            raise ValidationError(
                {"extra_amount": _("It is a part of the amount, so it cannot be more.")}
            )
        if quantity and quantity > (self.units or self.order.quantity):
            raise ValidationError({"quantity": too_much % self.units})


def _units(
    left: _Left, quantity: int | None, amount: Decimal | None, extra: Decimal, *, restock: bool
) -> int:
    """Return how many more units count as refunded."""
    if not left.units:
        return 0
    if quantity:
        return quantity
    if quantity is None and amount is None:
        if restock and has_refunds(left.order):
            question = _(
                "A part was refunded before. Give 0 to return only the refunded units, or the "
                "number of units to refund now."
            )
            raise ValidationError({"quantity": question})
        return left.units
    goods = (amount or ZERO) - extra
    if restock and not goods:
        return _units_refunded_as_money(left)
    if quantity == 0 or (extra and not goods):
        return 0
    if goods >= left.money - left.extra:
        return left.units
    if not restock:
        return 0
    if left.units == 1 and not left.unreturned:
        return 1
    if not 0 < (units := left.units_worth(goods)) <= left.units:
        raise _how_many()
    return units


def _units_refunded_as_money(left: _Left) -> int:
    """A provider's report names no units. They count once an operator returns them."""
    order = left.order
    units = max(0, left.units_worth(left.refunded_goods) - order.refunded_quantity)
    if not (units or order.refunded_quantity):
        question = _(
            "No unit counts as refunded. To return some without more money, give their number, "
            "and an amount of 0."
        )
        raise ValidationError({"quantity": question})
    return units


def _money(left: _Left, quantity: int | None, units: int, extra: Decimal) -> Decimal:
    """Return the money of a refund without an amount. The last unit takes all that is left."""
    if quantity == 0 or not units:
        return extra
    return left.money if units == left.units else min(left.money, left.price_of(units) + extra)


def _returning(left: _Left, quantity: int | None, goods: Decimal, units: int) -> int:
    """A refund returns the units that it names by number or price, or else all that are out."""
    still_out = left.unreturned + units
    if not still_out:
        return 0
    if quantity is None and goods > 0:
        quantity = units or (1 if still_out == 1 else left.units_worth(goods))
        if not quantity:
            raise _how_many()
    if quantity and quantity > still_out:
        raise ValidationError({"quantity": _("At most %s can still be returned.") % still_out})
    return quantity or still_out


def _how_many() -> ValidationError:
    question = _("The amount is not the price of a whole number of units. Say how many come back.")
    return ValidationError({"quantity": question})


def _require_the_right_payment(order: Order, payment: Payment | None, payment_id: str) -> None:
    """Whoever refunds an order that says "Refund due" probably means the payment that is owed."""
    if payment and payment_id == payment.payment_id:
        return
    owed = Payment.objects.filter(OWED, order_id=order.pk).order_by("pk")
    names = ", ".join(f"{each} (payments/{each.pk}/refunded)" for each in owed)
    advice = _("A refund is due on this order. Settle that first: %s.") % names if names else ""
    if payment_id:
        wrong = _("This payment did not pay the order.")
        raise ValidationError({"payment_id": f"{wrong} {advice}".strip()})
    if advice:
        raise Problem(Code.INVALID_TRANSITION, advice)
