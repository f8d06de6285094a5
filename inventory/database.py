"""These helpers add what the ORM lacks: PostgreSQL's clock, its sequences, and paged results."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from django.db import connection
from django.db.backends.signals import connection_created
from django.db.models import Field, IntegerField, Lookup, Model, QuerySet
from django.dispatch import receiver

PAGE_ROWS = 1000


def database_now() -> datetime:
    """Read PostgreSQL's clock, so that all processes set and judge deadlines by one time."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement_timestamp()")
        return cursor.fetchone()[0]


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
    with connection.cursor() as cursor:
        cursor.execute("SELECT nextval(pg_get_serial_sequence(%s, 'id'))", [model._meta.db_table])
        return cursor.fetchone()[0]


def skip_ids(model: type[Model], *, through: int) -> None:
    """Advance the model's sequence, so that no new row gets an ID up to `through`."""
    if next_id(model) < through:
        with connection.cursor() as cursor:
            sql = "SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)"
            cursor.execute(sql, [model._meta.db_table, through])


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
