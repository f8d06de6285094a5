"""A refused purchase leaves no order, so a sale's report needs these counts of each outcome."""

from collections.abc import Mapping

from django.db import connection

from inventory.models import Sale

_ADD = """
    INSERT INTO inventory_answercount AS kept (sale_id, outcome, count)
    SELECT * FROM unnest(%s::int[], %s::text[], %s::bigint[])
    ON CONFLICT (sale_id, outcome) DO UPDATE SET count = kept.count + excluded.count"""


def add_answers(counts: Mapping[tuple[int, str], int]) -> None:
    """Add counts by sale ID and outcome. The rows are sorted, or two processes could deadlock."""
    real = set(Sale.objects.filter(pk__in={pk for pk, _ in counts}).values_list("pk", flat=True))
    rows = sorted((pk, outcome, count) for (pk, outcome), count in counts.items() if pk in real)
    if rows:
        with connection.cursor() as cursor:
            cursor.execute(_ADD, [list(column) for column in zip(*rows, strict=True)])
