"""Chooses the sales for `audit` and `reconcile`, so that both commands cover the same ones."""

import contextlib
from collections.abc import Iterator

from django.core.management import CommandError

from inventory.journal.chains import knowing
from inventory.models import Sale
from orders.reconciliation import unknown_sales


@contextlib.contextmanager
def chosen_sales(sale_id: int | None) -> Iterator[list[int]]:
    """Gives the named sale, or else every real sale that is in Redis or should be."""
    is_known = sale_id is not None and Sale.objects.published().filter(pk=sale_id).exists()
    with knowing(unknown := {} if is_known else unknown_sales.Search().whole_walk()):
        if sale_id is None:
            kept = Sale.objects.real().published().filter(archived_at=None)
            yield sorted({*kept.values_list("pk", flat=True), *unknown})
        elif sale_id in unknown or Sale.objects.filter(pk=sale_id).exists():
            yield [sale_id]
        else:
            raise CommandError(f"There is no sale {sale_id}.", returncode=2)
