"""Deletes an old sale's entries that never won, and keeps their numbers for its report.

A raffle's list cannot be checked without them. Each batch commits with its count, so the job may
stop at any point.
"""

from datetime import datetime, timedelta

from inventory.database import run_sql
from inventory.locks import locked_sale, skipping_on_trouble
from seckill.features.privacy.retention import ended_before

KEEP = timedelta(days=90)
BATCH = 5000
BATCHES_PER_TURN = 10
_DELETE = """
    WITH gone AS (
        DELETE FROM orders_entry WHERE id = ANY(ARRAY(
            SELECT id FROM orders_entry WHERE sale_id = %s AND state <> 'won' LIMIT %s))
        RETURNING variant, state, quantity)
    SELECT variant, CASE state WHEN 'withdrawn' THEN 'withdrawn' ELSE 'lost' END,
           count(*), sum(quantity)
    FROM gone GROUP BY 1, 2"""


def forget_lost_entries(*, now: datetime) -> None:
    due = ended_before(now - KEEP).filter(has_only_winners=False).order_by("pk")
    batches = 0
    for sale_id in due.values_list("pk", flat=True):
        with skipping_on_trouble("retention", sale_id):
            while batches < BATCHES_PER_TURN and _forget_a_batch(sale_id):
                batches += 1


def _forget_a_batch(sale_id: int) -> bool:
    with locked_sale(sale_id) as sale:
        counts = {(variant, state): rest for variant, state, *rest in sale.forgotten_entries}
        for variant, state, entries, units in (gone := run_sql(_DELETE, [sale_id, BATCH])):
            before = counts.get((variant, state), [0, 0])
            counts[variant, state] = [before[0] + entries, before[1] + units]
        sale.forgotten_entries = [[*which, *numbers] for which, numbers in counts.items()]
        sale.has_only_winners = not gone
        sale.save(update_fields=["forgotten_entries", "has_only_winners"])
    return bool(gone)
