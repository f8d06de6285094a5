"""These checks compare a sale's orders with their checkouts, in one statement."""

from django.utils.translation import gettext_lazy as _

from orders.audit.rows import findings, read_counts
from orders.models import Payment

Reason = Payment.Reason
# Money that has been given back is no longer a finding.
_OWED = """EXISTS (SELECT FROM orders_payment
                   WHERE order_id = orders_order.id AND state = 'refund_due' AND reason = '{}')"""
_CHECKOUTS = f"""
    SELECT count(*) FILTER (WHERE checkouts <> coalesce(count, 0)) AS wrong_checkouts,
           count(*) FILTER (WHERE is_released AND holding > 0) AS released_while_payable,
           count(*) FILTER (WHERE is_released AND paid > 0 AND {_OWED.format(Reason.LATE)})
               AS paid_after_release,
           count(*) FILTER (WHERE paid > 1 AND {_OWED.format(Reason.TWICE)}) AS paid_twice,
           count(*) FILTER (WHERE paid > 0 AND NOT EXISTS (
               SELECT FROM orders_payment WHERE order_id = orders_order.id)) AS paid_without_payment
    FROM orders_order LEFT JOIN (
        SELECT order_id, count(*),
               count(*) FILTER (WHERE released_at IS NULL AND state = 'paid') AS paid,
               count(*) FILTER (WHERE released_at IS NULL
                   AND state NOT IN ('closed', 'paid', 'unanswered')) AS holding
        FROM orders_checkout GROUP BY order_id) AS theirs ON order_id = id,
        LATERAL (SELECT status IN ('expired', 'cancelled')) AS each_one(is_released)
    WHERE sale_id = %(sale)s"""
_NONE_OF = {
    "released_while_payable": _("orders gave up their units before their checkout was closed"),
    "paid_after_release": _("orders were paid at a checkout after they gave up their units"),
    "paid_twice": _("orders were paid at two checkouts"),
    "paid_without_payment": _("orders have a paid checkout, but no payment"),
    "wrong_checkouts": _("orders miscount their checkouts"),
}


def check_checkouts(sale_id: int) -> list[str]:
    return findings(read_counts(sale_id, _CHECKOUTS), _NONE_OF)


CHECKS = [check_checkouts]
