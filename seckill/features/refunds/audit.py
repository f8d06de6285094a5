"""These checks compare a sale's orders with the refunds and disputes of their payments."""

from django.utils.translation import gettext_lazy as _

from orders.audit.rows import findings, read_counts

_REFUNDS = """
    SELECT count(*) FILTER (WHERE amount > 0 AND status = 'refunded' AND given_back IS NOT TRUE)
               AS wrong_refunded,
           count(*) FILTER (WHERE (dispute <> '') <> coalesce(disputed, false)) AS wrong_dispute,
           count(*) FILTER (WHERE too_much) AS over_refunded
    FROM orders_order LEFT JOIN (
        SELECT order_id, bool_or(state = 'refunded' OR reason = 'refund_failed') AS given_back,
               bool_or(dispute <> '') AS disputed,
               bool_or(refunded_amount + failed_refund_amount > amount
                       OR refunded_extra_amount > least(refunded_amount, extra_amount)) AS too_much
        FROM orders_payment GROUP BY order_id) AS payments ON order_id = id
    WHERE sale_id = %(sale)s"""
_NONE_OF = {
    "wrong_refunded": _("refunded orders have no refunded payment"),
    "wrong_dispute": _("orders disagree with their payments on a dispute"),
    "over_refunded": _("orders have a payment whose refunds are larger than itself"),
}


def check_refunds(sale_id: int) -> list[str]:
    return findings(read_counts(sale_id, _REFUNDS), _NONE_OF)


CHECKS = [check_refunds]
