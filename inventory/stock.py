"""Orders take units by a guarded update, which refuses to oversell whatever Redis has admitted."""

from collections.abc import Mapping

from django.db import IntegrityError, connection

from inventory.locks import require_locked
from inventory.models import Sale

# This guarded update is the textbook's `sold < stock`, for many units of many variants at once.
_ADD_SOLD = """
    UPDATE inventory_variant SET sold = sold + units
    FROM unnest(%s::int[], %s::int[]) AS change(variant, units)
    WHERE sale_id = %s AND number = variant AND sold + units <= stock"""


def add_sold(sale: Sale, units: Mapping[int, int]) -> None:
    """Count units as sold, or as unsold again, by variant number. The caller saves the sale."""
    require_locked(sale.pk)
    with connection.cursor() as cursor:
        cursor.execute(_ADD_SOLD, [list(units), list(units.values()), sale.pk])
        if cursor.rowcount != len(units):
            raise IntegrityError(f"Sale {sale.pk} has fewer units left than {dict(units)}.")
    sale.sold += sum(units.values())
