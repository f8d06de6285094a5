"""The ledger is the numbered list of a sale's stock movements.

A movement commits with the change that caused it, and Redis applies only the next number. So
returned units reach Redis exactly once, even if a call is lost or repeated.
"""

from django.db import transaction
from django.utils import timezone

from inventory.live import state
from inventory.locks import require_locked
from inventory.models import Sale, StockMovement, Variant

BATCH = 2000
_GIVING_BACK = (
    StockMovement.Kind.ADJUSTED,
    StockMovement.Kind.CANCELLED,
    StockMovement.Kind.EXPIRED,
    StockMovement.Kind.REFUNDED,
)


def record(sale: Sale, movements: list[StockMovement]) -> None:
    """Append movements to a locked sale's ledger. Redis hears of them only after the commit."""
    require_locked(sale.pk)
    if movements:
        _keep_for_entries(sale, movements)
        StockMovement.objects.bulk_create(append(sale, movements))
        sale.save(update_fields=["ledger_head"])


def append(sale: Sale, movements: list[StockMovement]) -> list[StockMovement]:
    """Number the movements as `record` does, but leave them and the sale for the caller to save."""
    for movement in movements:
        sale.ledger_head += 1
        movement.sale_id, movement.number = sale.pk, sale.ledger_head
    if movements and sale.is_in_redis:
        transaction.on_commit(lambda: _apply_committed(sale.pk))
    return movements


def apply_to_redis(sale_id: int) -> None:
    """Bring Redis up to the last committed movement. This needs no lock, and is safe to repeat."""
    cursor = state.apply_movements(sale_id, [])
    while True:
        pending = StockMovement.objects.filter(sale_id=sale_id, number__gt=cursor)
        rows = pending.order_by("number").values_list(*state.MOVEMENT_FIELDS)
        movements = list(rows[:BATCH])
        if not movements:
            return
        before, cursor = cursor, state.apply_movements(sale_id, movements)
        if cursor == before or len(movements) < BATCH:
            return


def _keep_for_entries(sale: Sale, movements: list[StockMovement]) -> None:
    """Keep the units that come back from Redis, if entries wait for their variant."""
    returning = [each for each in movements if each.kind in _GIVING_BACK and each.units > 0]
    if not returning or timezone.now() >= sale.closes_at:
        return
    for variant in Variant.objects.filter(sale=sale, has_waiters=True):
        for movement in returning:
            if movement.variant == variant.number:
                movement.is_kept, variant.kept = True, variant.kept + movement.units
        variant.save(update_fields=["kept"])


def _apply_committed(sale_id: int) -> None:
    with state.or_left_to_the_sweep(sale_id):
        apply_to_redis(sale_id)
