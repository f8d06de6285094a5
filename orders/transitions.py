"""These transitions are all the ways in which a stored order's status or deadline can change.

Each is one UPDATE that is guarded by the order's present state. So of two rival changes only one
takes effect, and a repeat changes nothing.
"""

from typing import Any, NamedTuple

from orders import batch_sql


class Transition(NamedTuple):
    status: str  # The order must have this status.
    also: str  # This SQL condition must be true as well.
    change: str


# No checkout holds the order back. This compares with a count in the order's own row. So a checkout
# that is opened while the UPDATE waits for that row is noticed, which a NOT EXISTS would miss.
MAY_RELEASE = """(checkouts = 0 OR checkouts = (
    SELECT count(*) FROM orders_checkout WHERE order_id = orders_order.id
        AND (state IN ('closed', 'paid', 'unanswered') OR released_at IS NOT NULL)))"""
_PAID = """status = 'paid', paid_at = (
    SELECT least(paid_at, received_at) FROM orders_payment
    WHERE order_id = orders_order.id AND state = 'applied')"""
_RETURNED = "returned_quantity + %(units)s"

PAY = Transition("pending_payment", "true", _PAID)
CANCEL = Transition("pending_payment", MAY_RELEASE, "status = 'cancelled'")
EXPIRE = Transition("pending_payment", f"pay_by <= %(now)s AND {MAY_RELEASE}", "status = 'expired'")
EXTEND = Transition("pending_payment", "pay_by < %(pay_by)s", "pay_by = %(pay_by)s")
EXTEND_ONCE = Transition(
    "pending_payment", "NOT was_processing", "pay_by = pay_by + %(by)s, was_processing = true"
)
REVIVE = Transition("expired", "true", _PAID)
CANCEL_FREE = Transition("paid", "amount = 0 AND refunded_quantity = 0", "status = 'cancelled'")
REFUND = Transition("paid", "true", "status = 'refunded'")
REFUND_PART = Transition(
    "paid",
    "refunded_quantity + %(units)s < quantity",
    "refunded_quantity = refunded_quantity + %(units)s",
)
UNDO_REFUND = Transition(
    "refunded",
    "NOT restocked",
    "status = 'paid', refunded_quantity = greatest(refunded_quantity, returned_quantity)",
)
RESTOCK = Transition(
    "refunded",
    f"NOT restocked AND {_RETURNED} <= quantity",
    f"returned_quantity = {_RETURNED}, restocked = {_RETURNED} = quantity",
)
RESTOCK_PART = Transition(
    "paid", f"{_RETURNED} <= refunded_quantity", f"returned_quantity = {_RETURNED}"
)


class Moved(NamedTuple):
    id: int
    buyer: str
    quantity: int
    variant: int
    refunded_quantity: int


def move(transition: Transition, order_ids: list[int], **values: Any) -> list[Moved]:
    """Apply a transition to orders of a locked sale, and return those that it changed."""
    if not order_ids:
        return []
    # The concatenation keeps the planner off the index of all pending orders.
    rows = batch_sql.query(
        f"""UPDATE orders_order SET {transition.change}
            WHERE id = ANY(ARRAY(SELECT jsonb_array_elements_text(%(rows)s::jsonb)::bigint))
                AND status || '' = %(status)s AND {transition.also}
            RETURNING id, buyer, quantity, variant, refunded_quantity""",
        order_ids,
        status=transition.status,
        **values,
    )
    return [Moved(*row) for row in rows]
