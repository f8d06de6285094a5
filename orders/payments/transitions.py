"""These transitions are all the ways in which a payment's state can change.

Each is one UPDATE that is guarded by the present state. The caller has locked the payment's row,
and before that its order's sale, so that the order's marks agree with all of its payments.
"""

from typing import Any, NamedTuple

from orders.models import Dispute, Order, Payment

WAITING, APPLIED = Payment.State.WAITING, Payment.State.APPLIED
REFUND_DUE, REFUNDED = Payment.State.REFUND_DUE, Payment.State.REFUNDED
UNMATCHED = Payment.State.UNMATCHED


class Transition(NamedTuple):
    sources: tuple[Payment.State, ...]
    target: Payment.State


# A failed attempt never changes. If the same payment succeeds later, it gets another row.
APPLY = Transition((WAITING,), APPLIED)  # The payment pays its order.
OWE = Transition((WAITING, APPLIED), REFUND_DUE)  # It cannot, or its free order was cancelled.
DISMISS = Transition((WAITING,), UNMATCHED)  # It was for the shop's other goods.
REFUND = Transition((WAITING, APPLIED, REFUND_DUE, UNMATCHED), REFUNDED)
# Its amount looked wrong and a later event has explained it, or an operator records it again.
JUDGE_AGAIN = Transition((REFUND_DUE, REFUNDED), WAITING)
# After a failed refund, a payment is what it was before.
APPLY_AGAIN = Transition((REFUNDED,), APPLIED)
OWE_AGAIN = Transition((REFUNDED,), REFUND_DUE)
DISMISS_AGAIN = Transition((REFUNDED,), UNMATCHED)


def move(transition: Transition, payment: Payment, **facts: Any) -> None:
    move_all(transition, [payment])
    amend(payment, **facts)


def move_all(transition: Transition, payments: list[Payment]) -> None:
    """Change nothing but the state. For applying a crowd's payments, that is enough."""
    rows = Payment.objects.filter(pk__any=[each.pk for each in payments])
    if rows.filter(state__in=transition.sources).update(state=transition.target) != len(payments):
        raise RuntimeError(f"A payment's state does not allow {transition}.")
    for payment in payments:
        payment.state = transition.target


def amend(payment: Payment, **facts: Any) -> None:
    """Store facts other than the state, and bring the order's marks up to date."""
    for name, value in facts.items():
        setattr(payment, name, value)
    payment.save(update_fields=facts)
    payments = list(Payment.objects.filter(order_id=payment.order_id))
    disputes = {each.dispute for each in payments}
    Order.objects.filter(pk=payment.order_id).update(
        refund_due=any(each.is_owed for each in payments),
        dispute=next((each for each in Dispute if each in disputes), ""),
    )
