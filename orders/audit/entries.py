"""These checks compare a sale's entries with its orders and variants, in one statement."""

from django.db import connection
from django.utils.translation import gettext_lazy as _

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
            WHERE (won.variant, won.quantity) IS DISTINCT FROM (placed.variant, placed.quantity)),
           (SELECT count(*) FROM orders_order
            WHERE sale.entry = 'raffle' AND sale_id = sale.id AND source = 'purchase'),
           (SELECT count(*) FROM inventory_variant AS line
            WHERE sale_id = sale.id AND NOT has_waiters AND draw_state IN ('open', 'drawn')
            AND EXISTS (
                SELECT FROM orders_entry
                WHERE sale_id = sale.id AND variant = line.number AND state = 'waiting')),
           (SELECT count(*) FROM inventory_variant
            WHERE sale_id = sale.id AND (kept > stock - sold OR kept > 0 AND NOT has_waiters)),
           (SELECT count(*) FROM orders_entry
            WHERE draw_state = 'drawn' AND sale_id = sale.id AND state = 'entered')
    FROM inventory_sale AS sale WHERE id = %s"""


def check_entries(sale_id: int) -> list[str]:
    with connection.cursor() as cursor:
        cursor.execute(_COUNTS, [sale_id])
        counts = zip(_FINDINGS.items(), cursor.fetchone() or (), strict=False)
    return [f"{name}: {count} {what}" for (name, what), count in counts if count]
