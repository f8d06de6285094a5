"""These helpers add what the ORM lacks: timeouts, PostgreSQL's clock and sequences, and paging."""

import itertools
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, Self, TypeVar

import msgspec
from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models import Field, IntegerField, Lookup, Model, QuerySet
from django.dispatch import receiver
from psycopg import ClientCursor
from psycopg.pq import TransactionStatus

PAGE_ROWS = 1000
LOCK_TIMEOUT_MS = 10_000  # Nothing waits for ever behind a migration, nor a migration for a lock.
IDLE_TIMEOUT_MS = 60_000  # A process that freezes in a transaction lets go of its locks.
_READS_OR_WRITES = re.compile(r"[\s(]*(SELECT|INSERT|UPDATE|DELETE|WITH)\b", re.IGNORECASE)


class BoundedCursor(ClientCursor[Any]):
    """Sends the timeouts in one message with each transaction's first statement.

    They cost no round trip, and end with the transaction, as PgBouncer needs. Neither limits how
    long a statement may work. A lone read or write is a transaction of its own. Any other lone
    statement goes as it is, because some, such as CREATE INDEX CONCURRENTLY, take no company.
    """

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if not self._begins_a_transaction(query):
            return super().execute(query, params, **options)
        timeouts = (
            f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}; "
            f"SET LOCAL idle_in_transaction_session_timeout = {IDLE_TIMEOUT_MS}; "
        )
        super().execute(timeouts + query, params, **options)
        self.nextset()  # The statement's own result follows those of the two settings.
        self.nextset()
        return self

    def _begins_a_transaction(self, query: str) -> bool:
        if self.connection.pgconn.transaction_status != TransactionStatus.IDLE:
            return False
        return not self.connection.autocommit or bool(_READS_OR_WRITES.match(query))


@receiver(connection_created)
def bound_every_transaction(connection: Any, **_: object) -> None:
    connection.connection.cursor_factory = BoundedCursor


def run_sql(sql: str, params: Any = None) -> list[Any]:
    """Run one statement, and return its rows if it has any."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def database_now() -> datetime:
    """Read PostgreSQL's clock, so that all processes set and judge deadlines by one time."""
    return run_sql("SELECT statement_timestamp()")[0][0]


@receiver(connection_created)
def let_postgres_notice_a_lost_host(connection: Any, **_: object) -> None:
    """Ask PostgreSQL to end this session, and free its locks, if this host is silent for 10 s."""
    connection.connection.execute(
        "SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_user_timeout = '10s'"
    )


def pages(rows: QuerySet[Any, Any], order_by: str) -> Iterator[list[Any]]:
    """Yield the pages of a `values_list`, whose first column must be `order_by` and unique.

    Each page is a query of its own. Behind PgBouncer, a cursor would be lost between transactions.
    """
    after = order_by.removeprefix("-") + ("__lt" if order_by.startswith("-") else "__gt")
    rows = remaining = rows.order_by(order_by)
    while page := list(remaining[:PAGE_ROWS]):
        yield page
        if len(page) < PAGE_ROWS:
            return
        remaining = rows.filter(**{after: page[-1][0]})


def next_id(model: type[Model]) -> int:
    return run_sql("SELECT nextval(pg_get_serial_sequence(%s, 'id'))", [model._meta.db_table])[0][0]


def skip_ids(model: type[Model], *, through: int) -> None:
    """Advance the model's sequence, so that no new row gets an ID up to `through`."""
    if next_id(model) < through:
        sql = "SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)"
        run_sql(sql, [model._meta.db_table, through])


@Field.register_lookup
class AnyOf(Lookup):
    """`pk__any=values` is `pk__in=values` as one parameter, which costs Python a tenth as much."""

    lookup_name = "any"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, params = self.process_lhs(compiler, connection)
        kind = "bigint" if isinstance(self.lhs.output_field, IntegerField) else "text"
        values = f"ARRAY(SELECT jsonb_array_elements_text(%s::jsonb)::{kind})"
        return f"{column} = ANY({values})", (*params, msgspec.json.encode(list(self.rhs)).decode())


T = TypeVar("T")


def in_pages(items: Iterable[T]) -> Iterator[list[T]]:
    """Cut a long run of items into pages, so that no statement or script call grows unbounded."""
    remaining = iter(items)
    while page := list(itertools.islice(remaining, PAGE_ROWS)):
        yield page
