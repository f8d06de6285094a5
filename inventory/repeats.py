"""PostgreSQL's own memory of idempotency keys, for when Redis has none."""

from django.db import connection

from inventory.models import StockMovement
from inventory.problems import Code, Problem


def earlier_movement(idempotency_key: str, request: str) -> StockMovement | None:
    """The movement that this key already made. Holds off its repeats until the commit."""
    if not idempotency_key:
        return None
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [idempotency_key])
    movement = StockMovement.objects.filter(idempotency_key=idempotency_key).first()
    if movement and movement.request != request:
        raise Problem(Code.KEY_REUSED)
    return movement
