"""The numbered movements by which stock reaches Redis, exactly once."""

from django.db import transaction

from inventory.mirror import or_left_to_the_sweep
from inventory.models import Sale, StockMovement
from inventory.store.scripts import SaleScript

BATCH = 2000
_CARRY = SaleScript("carry")


def record(sale: Sale, movements: list[StockMovement]) -> None:
    """Append to the ledger of a locked sale. Redis hears of it only after the commit."""
    if not movements:
        return
    for movement in movements:
        sale.ledger_head += 1
        movement.sale_id, movement.number = sale.pk, sale.ledger_head
    StockMovement.objects.bulk_create(movements)
    sale.save(update_fields=["ledger_head"])
    transaction.on_commit(lambda: _carry_committed(sale.pk))


def carry(sale_id: int) -> None:
    """Bring Redis up to the last committed movement. Needs no lock, and is safe to repeat."""
    cursor = _CARRY(sale_id, movements=[])
    while True:
        pending = StockMovement.objects.filter(sale_id=sale_id, number__gt=cursor)
        rows = pending.order_by("number").values_list("number", "units", "buyer", "allowance")
        movements = list(rows[:BATCH])
        if not movements:
            return
        before, cursor = cursor, _CARRY(sale_id, movements=movements)
        if cursor == before or len(movements) < BATCH:
            return


def _carry_committed(sale_id: int) -> None:
    with or_left_to_the_sweep(sale_id):
        carry(sale_id)
