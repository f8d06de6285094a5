"""These checks compare a sale's entries with its orders and variants, in one statement."""

from django.utils.translation import gettext_lazy as _

from orders.audit.rows import findings, read_counts

_FINDINGS = {
    "wrong_winners": _("entries and orders disagree on who has won"),
    "bought_past_entries": _("orders of this raffle came from a purchase"),
    "forgotten_waiters": _("variants have waiting entries, but keep no unit for them"),
    "wrong_kept": _("variants keep units that they do not have, or for nobody"),
    "left_out_of_draw": _("entries were left out of the draw"),
}
_COUNTS = """
    SELECT (SELECT count(*)
            FROM (SELECT * FROM orders_entry WHERE sale_id = sale.id AND state = 'won') AS won
            FULL JOIN (SELECT * FROM orders_order WHERE sale_id = sale.id AND source <> 'purchase')
                AS placed ON placed.id = order_id
            WHERE won.variant IS DISTINCT FROM placed.variant OR won.quantity < placed.quantity)
               AS wrong_winners,
           (SELECT count(*) FROM orders_order
            WHERE sale.entry = 'raffle' AND sale_id = sale.id AND source = 'purchase')
               AS bought_past_entries,
           (SELECT count(*) FROM inventory_variant AS line
            WHERE sale_id = sale.id AND NOT has_waiters AND draw_state IN ('open', 'drawn')
            AND EXISTS (
                SELECT FROM orders_entry
                WHERE sale_id = sale.id AND variant = line.number AND state = 'waiting'))
               AS forgotten_waiters,
           (SELECT count(*) FROM inventory_variant
            WHERE sale_id = sale.id AND (kept > stock - sold OR kept > 0 AND NOT has_waiters))
               AS wrong_kept,
           (SELECT count(*) FROM orders_entry
            WHERE draw_state = 'drawn' AND sale_id = sale.id AND state = 'entered')
               AS left_out_of_draw
    FROM inventory_sale AS sale WHERE id = %(sale)s"""


def check_entries(sale_id: int) -> list[str]:
    return findings(read_counts(sale_id, _COUNTS), _FINDINGS)


CHECKS = [check_entries]
