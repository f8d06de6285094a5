"""The sale's row lock. Nobody waits for it without a bound, so a stuck sale holds up no other."""

import contextlib
from collections.abc import Iterator

from django.db import OperationalError, connection, transaction
from django.utils.translation import gettext as _
from psycopg.errors import LockNotAvailable

from inventory.common.errors import Code, Problem
from inventory.common.supervision import report_failure
from inventory.models import Sale, Sales

WAIT_MS = 1000
WAIT_IF_STUCK_MS = 20
# In SQL, since the ORM takes longer to write this query than PostgreSQL does to run it.
_LOCK = "SELECT * FROM inventory_sale WHERE id = %s FOR NO KEY UPDATE"

# For each sale whose lock this process last failed to get, the transaction that held it. If every
# request waited the full time for that same one, together they would occupy every thread.
_stuck_behind: dict[int, str] = {}


class SaleBusy(Problem):
    """A request gets 503. Background work skips the sale, and comes back to it."""

    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, _("The sale is busy. Try again in a moment."))


@contextlib.contextmanager
def bounded_transaction(wait_ms: int | None = None) -> Iterator[None]:
    """A transaction in which a long wait for any lock raises OperationalError."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = %s", [wait_ms or WAIT_MS])
        yield


def take_named_lock(name: str) -> None:
    """Take an advisory lock, which PostgreSQL releases when the caller's transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


@contextlib.contextmanager
def locked_sale(sale_id: int) -> Iterator[Sale]:
    """A transaction that holds the sale's row. Take it before any of the sale's other rows."""
    is_stuck = sale_id in _stuck_behind and _stuck_behind.get(sale_id) == _locker(sale_id)
    try:
        with bounded_transaction(WAIT_IF_STUCK_MS if is_stuck else None):
            sale = next(iter(Sale.objects.raw(_LOCK, [sale_id])), None)
            if sale is None:
                raise Sale.DoesNotExist
            _stuck_behind.pop(sale_id, None)
            yield sale
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        _stuck_behind[sale_id] = _locker(sale_id)
        raise SaleBusy from error


@contextlib.contextmanager
def locked_sales(sales: Sales) -> Iterator[list[Sale]]:
    """The same for many sales, which come with their goods and variants."""
    try:
        with bounded_transaction():
            locked = sales.select_for_update(no_key=True, of=["self"]).order_by("pk")
            yield list(locked.select_related(None).prefetch_related("goods", "variants"))
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        raise SaleBusy from error


@contextlib.contextmanager
def skipping_on_trouble(job: str, sale_id: int) -> Iterator[None]:
    """Wraps one sale's part of a job, which then goes on to the next sale whatever happens.

    The job ends only if PostgreSQL itself is gone, because every other sale would fail as well.
    """
    try:
        yield
    except (SaleBusy, Sale.DoesNotExist):
        pass  # Another process has the sale, or it was deleted. Neither is a failure.
    except Exception as error:
        if connection.connection is None or not connection.is_usable():
            raise
        report_failure(job, error, sale_id=sale_id)


def _locker(sale_id: int) -> str:
    """The ID of the transaction that locked the row last."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(xmax::text) FROM inventory_sale WHERE id = %s", [sale_id])
        return cursor.fetchone()[0]
