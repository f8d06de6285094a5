import contextlib
from collections.abc import Iterator

from django.db import transaction

from inventory.models import Sale


@contextlib.contextmanager
def locked_sale(sale_id: int) -> Iterator[Sale]:
    """A transaction that holds the sale's row. Take it before any of the sale's other rows."""
    with transaction.atomic():
        yield Sale.objects.select_for_update(no_key=True).get(pk=sale_id)
