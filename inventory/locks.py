"""Whatever changes a sale's counters first locks the sale's row, so changes happen one at a time.

Every wait for that lock has a bound, so one stuck sale cannot stall the others.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from django.db import OperationalError, connection, transaction
from django.utils.translation import gettext as _
from psycopg.errors import LockNotAvailable

from inventory.common.errors import Code, Problem
from inventory.common.supervision import report_failure
from inventory.database import run_sql
from inventory.journal.chains import chain_of, chains_of, knowing
from inventory.models import Campaign, Sale, Sales

WAIT_MS = 1000
WAIT_IF_STUCK_MS = 20
# The lock is raw SQL, since the ORM takes longer to write it than PostgreSQL does to run it.
_LOCK = "SELECT * FROM inventory_sale WHERE id = %s FOR NO KEY UPDATE"
_RELATED = ("goods", "variants", "campaign")

# This maps each sale that this process last failed to lock to the transaction in its way. If every
# request waited the full time for that same one, together they would occupy every thread.
_stuck_behind: dict[int, str] = {}
_held: ContextVar[frozenset[int]] = ContextVar("held", default=frozenset())


class SaleBusy(Problem):
    """The sale's lock was not free in time. A request gets 503, and a job tries again later."""

    def __init__(self) -> None:
        super().__init__(Code.UNAVAILABLE, _("The sale is busy. Try again in a moment."))


@contextlib.contextmanager
def bounded_transaction(wait_ms: int | None = None) -> Iterator[None]:
    """Open a transaction in which a long wait for any lock raises OperationalError."""
    with transaction.atomic():
        run_sql("SET LOCAL lock_timeout = %s", [wait_ms or WAIT_MS])
        yield


def take_named_lock(name: str) -> None:
    """Take an advisory lock, which PostgreSQL releases when the caller's transaction ends."""
    run_sql("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


@contextlib.contextmanager
def locked_sale(sale_id: int) -> Iterator[Sale]:
    """Open a transaction that locks the sale's row. Take this lock before any of its others."""
    is_stuck = sale_id in _stuck_behind and _stuck_behind.get(sale_id) == _locker(sale_id)
    try:
        with bounded_transaction(WAIT_IF_STUCK_MS if is_stuck else None):
            sale = next(iter(Sale.objects.raw(_LOCK, [sale_id])), None)
            if sale is None:
                raise Sale.DoesNotExist
            _stuck_behind.pop(sale_id, None)
            with _holding([sale]):
                yield sale
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        _stuck_behind[sale_id] = _locker(sale_id)
        raise SaleBusy from error


@contextlib.contextmanager
def locked_sales(sales: Sales) -> Iterator[list[Sale]]:
    """Lock many sales in one transaction, and yield them with their goods and variants."""
    with _or_busy(), bounded_transaction():
        locked = sales.select_for_update(no_key=True, of=["self"]).order_by("pk")
        found = list(locked.select_related(None).prefetch_related(*_RELATED))
        with _holding(found):
            yield found


@contextlib.contextmanager
def locked_campaign(campaign_id: int) -> Iterator[tuple[Campaign, list[Sale]]]:
    """Lock a campaign's row and then all of its sales. No other can be loaded meanwhile."""
    with _or_busy(), bounded_transaction():
        campaign = Campaign.objects.select_for_update(no_key=True).get(pk=campaign_id)
        with locked_sales(Sale.objects.filter(campaign=campaign)) as sales:
            yield campaign, sales


@contextlib.contextmanager
def locked_chain(sale_id: int) -> Iterator[tuple[Sale, list[Sale]]]:
    """Lock all the sales on this one's chain. Yields it, and those that Redis should have."""
    chain = chain_of(sale_id)
    with contextlib.ExitStack() as locks:
        if chain > 0:
            sales = [locks.enter_context(locked_sale(sale_id))]
        else:
            _, sales = locks.enter_context(locked_campaign(-chain))
        sale = next((each for each in sales if (each.pk, each.chain) == (sale_id, chain)), None)
        if sale is None:
            raise SaleBusy  # It has just joined or left a campaign.
        yield sale, [each for each in sales if not (each.draft or each.archived_at)]


def require_locked(sale_id: int) -> None:
    if sale_id not in _held.get():
        raise RuntimeError(f"Sale {sale_id} is not locked.")


@contextlib.contextmanager
def skipping_on_trouble(job: str, sale_id: int) -> Iterator[None]:
    """Wrap one sale's part of a job, which then goes on to the next sale whatever happens.

    The job ends only if PostgreSQL itself is gone, because every other sale would fail as well.
    """
    try:
        yield
    except (SaleBusy, Sale.DoesNotExist, Campaign.DoesNotExist):
        pass  # Another process has the sale, or it was deleted. Neither is a failure.
    except Exception as error:
        if connection.connection is None or not connection.is_usable():
            raise
        report_failure(job, error, sale_id=sale_id)


@contextlib.contextmanager
def _or_busy() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        raise SaleBusy from error


@contextlib.contextmanager
def _holding(sales: list[Sale]) -> Iterator[None]:
    before = _held.set(_held.get() | {sale.pk for sale in sales})
    try:
        with knowing(chains_of(sales)):
            yield
    finally:
        _held.reset(before)


def _locker(sale_id: int) -> str:
    """Return the ID of the transaction that last locked the sale's row."""
    return run_sql("SELECT max(xmax::text) FROM inventory_sale WHERE id = %s", [sale_id])[0][0]
