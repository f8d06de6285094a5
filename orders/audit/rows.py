"""These checks compare PostgreSQL's counters with the rows that they are meant to count.

Each check is one statement, so it sees one moment and needs no lock.
"""

from collections.abc import Mapping

from django.db import connection
from django.utils.translation import gettext_lazy as _

from inventory.database import database_now
from inventory.models import Sale
from inventory.slots import most_sold
from orders.models import HELD_UNITS, HOLDS_UNITS
from orders.reconciliation.sweep import CLOCK_MARGIN

_COUNTERS = f"""
    SELECT sale.stock, sale.sold, sale.paid, sale.returned, sale.settled, sale.ledger_head,
           sale.refunded, sale.revived, orders.*, ledger.*
    FROM inventory_sale AS sale,
    LATERAL (SELECT
        coalesce(sum({HELD_UNITS}), 0) AS live,
        coalesce(sum(quantity - refunded_quantity) FILTER (WHERE status = 'paid'), 0) AS paid_units,
        coalesce(sum(CASE status WHEN 'paid' THEN refunded_quantity - returned_quantity
                                 WHEN 'refunded' THEN {HELD_UNITS} END), 0) AS kept,
        coalesce(sum(quantity - {HELD_UNITS}) FILTER (WHERE failure = ''), 0) AS released,
        count(*) AS order_rows
        FROM orders_order WHERE sale_id = sale.id) AS orders,
    LATERAL (SELECT
        coalesce(sum(stock_delta), 0) AS ledger_stock,
        coalesce(sum(units) FILTER (
            WHERE kind IN ('cancelled', 'expired', 'refunded', 'revived')), 0) AS ledger_released,
        count(*) FILTER (WHERE kind = 'revived') AS revivals,
        count(*) AS movements
        FROM inventory_stockmovement WHERE sale_id = sale.id) AS ledger
    WHERE sale.id = %(sale)s"""

_EQUAL = (
    ("sold", "live", _("units in live orders")),
    ("paid", "paid_units", _("units in paid orders")),
    ("returned", "released", _("units that orders gave back")),
    ("refunded", "kept", _("units in refunded orders that were not returned")),
    ("revived", "revivals", _("revivals in the ledger")),
    ("returned", "ledger_released", _("units returned in the ledger")),
    ("settled", "order_rows", _("order rows")),
    ("stock", "ledger_stock", _("units of stock in the ledger")),
    ("ledger_head", "movements", _("ledger movements")),
)

_BUYERS = f"""
    SELECT count(*) FILTER (WHERE ordered > per_buyer_limit) AS over_limit,
           count(*) FILTER (WHERE ordered <> held) AS wrong_holding
    FROM inventory_sale, (
        SELECT sum(ordered) AS ordered, sum(held) AS held FROM (
            SELECT buyer, {HELD_UNITS} AS ordered, 0 AS held FROM orders_order
            WHERE sale_id = %(sale)s AND {HOLDS_UNITS}
            UNION ALL SELECT buyer, 0, units FROM orders_holding WHERE sale_id = %(sale)s
        ) AS both_tables GROUP BY buyer) AS buyers
    WHERE id = %(sale)s"""

# Of the campaign's buyers, this looks at those who have bought in this sale.
_CAMPAIGN = f"""
    SELECT count(*) FILTER (WHERE ordered > campaign.per_buyer_limit) AS over_campaign_limit,
           count(*) FILTER (WHERE ordered <> coalesce(shared.units, 0)) AS wrong_campaign_holding
    FROM inventory_sale AS sale
    JOIN inventory_campaign AS campaign ON campaign.id = sale.campaign_id
    JOIN orders_holding AS own ON own.sale_id = sale.id
    LEFT JOIN orders_campaignholding AS shared
        ON shared.campaign_id = campaign.id AND shared.buyer = own.buyer,
    LATERAL (SELECT coalesce(sum({HELD_UNITS}), 0) AS ordered
             FROM orders_order JOIN inventory_sale AS its ON its.id = sale_id
             WHERE buyer = own.buyer AND its.campaign_id = campaign.id) AS orders
    WHERE sale.id = %(sale)s"""

_VARIANTS = f"""
    SELECT count(*) FILTER (WHERE sold <> ordered) AS variant_sold,
           count(*) FILTER (WHERE stock <> in_ledger) AS variant_stock
    FROM (SELECT sum(sold) AS sold, sum(ordered) AS ordered,
                 sum(stock) AS stock, sum(in_ledger) AS in_ledger FROM (
        SELECT number, sold, 0 AS ordered, stock, 0 AS in_ledger FROM inventory_variant
        WHERE sale_id = %(sale)s
        UNION ALL SELECT variant, 0, {HELD_UNITS}, 0, 0 FROM orders_order
        WHERE sale_id = %(sale)s AND {HOLDS_UNITS}
        UNION ALL SELECT variant, 0, 0, 0, stock_delta FROM inventory_stockmovement
        WHERE sale_id = %(sale)s) AS three_tables GROUP BY number) AS variants"""

_PAYMENTS = """
    SELECT count(*) FILTER (WHERE amount > 0 AND (status = 'paid') <> coalesce(applied, false))
               AS wrong_paid,
           count(*) FILTER (WHERE refund_due <> coalesce(owed, false)) AS wrong_refund
    FROM orders_order LEFT JOIN (
        SELECT order_id, bool_or(state = 'applied') AS applied,
               bool_or(state = 'refund_due' OR failed_refund_amount > 0) AS owed
        FROM orders_payment GROUP BY order_id) AS payments ON order_id = id
    WHERE sale_id = %(sale)s"""


_LOSSES = """
    SELECT (SELECT count(*) FROM orders_payment JOIN orders_order ON orders_order.id = order_id
            WHERE state = 'refund_due' AND reason = 'late' AND received_at <= pay_by
                AND status = 'expired' AND sale_id = %(sale)s) AS expired_though_paid,
           (SELECT count(*) FROM inventory_link
            WHERE sale_id = %(sale)s AND reason <> '' AND NOT reviewed) AS rejected_claims,
           (SELECT count(*) FROM orders_loss
            WHERE sale_id = %(sale)s AND NOT reviewed) AS lost_commits"""

_NONE_OF = {
    "expired_though_paid": _("orders expired although their payment came in time"),
    "rejected_claims": _("claims could not be stored, and await review in the admin"),
    "lost_commits": _("losses of commits await review in the admin"),
    "variant_sold": _("variants' sold units differ from their live orders"),
    "variant_stock": _("variants' stock differs from the ledger"),
    "over_limit": _("buyers hold more than the limit"),
    "wrong_holding": _("buyers' holdings differ from their orders"),
    "over_campaign_limit": _("buyers hold more than the campaign's limit"),
    "wrong_campaign_holding": _("buyers' holdings in the campaign differ from their orders"),
    "wrong_paid": _("orders disagree with their payments on being paid"),
    "wrong_refund": _("orders disagree with their payments on a refund"),
}


def read_counts(sale_id: int, *statements: str) -> dict[str, int]:
    """Runs statements that each return one row of counts, and gives those by their names."""
    found: dict[str, int] = {}
    with connection.cursor() as cursor:
        for sql in statements:
            cursor.execute(sql, {"sale": sale_id})
            names = [column.name for column in cursor.description]
            found.update(zip(names, cursor.fetchone() or [0] * len(names), strict=True))
    return found


def findings(found: dict[str, int], none_of: Mapping[str, object]) -> list[str]:
    """`none_of` has the words for each count that must be 0."""
    return [f"{name}: {found[name]} {what}" for name, what in none_of.items() if found[name]]


def check_rows(sale_id: int) -> list[str]:
    found = read_counts(sale_id, _COUNTERS, _VARIANTS, _BUYERS, _CAMPAIGN, _PAYMENTS, _LOSSES)
    broken = [
        _("%s: the counter is %d, but there are %d %s")
        % (counter, found[counter], found[source], what)
        for counter, source, what in _EQUAL
        if found[counter] != found[source]
    ]
    if found["live"] > found["stock"]:
        broken.append(
            _("oversold: %d units in live orders, of %d") % (found["live"], found["stock"])
        )
    slots = Sale.objects.values_list("slots", flat=True).get(pk=sale_id)
    if (most := most_sold(slots, database_now() + CLOCK_MARGIN)) is not None and found[
        "live"
    ] > most:
        finding = _("over_slots: %d units are sold, and the slots have released %d")
        broken.append(finding % (found["live"], most))
    return broken + findings(found, _NONE_OF)
