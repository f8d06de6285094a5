"""Finds the orders that a part of a name or of an ID may mean, in any letter case.

It needs no index of its own, since each index on orders slows down a sale. The start of a name is
looked up in the indexes that exist anyway. Anything else reads the table of orders once.
"""

import re
from collections.abc import Iterator

from inventory.database import run_sql

MAX_ORDERS = 1000  # Each function finds one more than this at most, to show that there are more.
# Each of these has an index in the collation "C": a table, a column, its condition, and the order.
_INDEXED = (
    ("orders_order", "buyer", "true", "id"),
    ("orders_order", "reference", "reference <> ''", "id"),
    ("orders_payment", "payment_id", "state <> 'failed'", "order_id"),
    ("orders_payment", "payment_id", "state = 'failed'", "order_id"),
)
# An index knows no letter case. So this spells the term letter by letter, in each case, and goes on
# only with the spellings that some row starts with.
_STARTING_WITH = """
    WITH RECURSIVE spellings (start) AS (
        SELECT ''::text COLLATE "C"
        UNION ALL
        SELECT longer FROM spellings, LATERAL (
            SELECT DISTINCT start || substr(form, length(start) + 1, 1) AS longer
            FROM (VALUES (%(typed)s), (%(lower)s), (%(upper)s)) AS forms (form)) AS letters
        WHERE length(start) < length(%(typed)s) AND starts_with((
            SELECT {column} FROM {table} WHERE {condition} AND {column} >= longer
            ORDER BY {column} LIMIT 1), longer))
    SELECT found.* FROM spellings, LATERAL (
        SELECT {order}, {column} = start AS is_whole FROM {table}
        WHERE {condition} AND {column} >= start AND {column} < start || %(last)s
        ORDER BY {column} LIMIT %(limit)s) AS found
    WHERE length(start) = length(%(typed)s) ORDER BY is_whole DESC LIMIT %(limit)s"""
# The sum keeps the planner from walking the primary key backwards, which is slow if few rows match.
_SCAN = "SELECT id FROM orders_order WHERE {} ORDER BY id + 0 DESC LIMIT %s"


def starting_with(term: str) -> Iterator[tuple[int, bool]]:
    """Yields each order whose buyer, reference or payment ID starts so, and whether that is all."""
    lower, upper = ("".join(each) for each in zip(*map(_cases, term), strict=True))
    values = {"typed": term, "lower": lower, "upper": upper, "last": "\U0010ffff"}
    for table, column, condition, order in _INDEXED:
        sql = _STARTING_WITH.format(table=table, column=column, condition=condition, order=order)
        yield from run_sql(sql, values | {"limit": MAX_ORDERS + 1})


def ending_in(digits: str) -> list[int]:
    return _scan("id %% %s = %s", 10 ** len(digits), int(digits))


def buyer_containing(term: str) -> list[int]:
    """In the collation "C", lower() knows only ASCII. A slower pattern checks the other letters."""
    like = "".join(map(_for_like, term))
    column = "lower(buyer)" if re.search("[a-z]", like) else "buyer"
    if not any(map(_has_a_foreign_case, term)):
        return _scan(f"{column} LIKE %s", f"%{like}%")
    pattern = "".join(f"(?:{'|'.join(map(re.escape, {each, *_cases(each)}))})" for each in term)
    return _scan(f"{column} LIKE %s AND buyer ~ %s", f"%{like}%", pattern)


def _scan(condition: str, *values: object) -> list[int]:
    return [pk for (pk,) in run_sql(_SCAN.format(condition), [*values, MAX_ORDERS + 1])]


def _cases(letter: str) -> tuple[str, str]:
    """Gives a letter's small and capital form. A form of several letters, as of ß, is left out."""
    lower, upper = (each if len(each) == 1 else letter for each in (letter.lower(), letter.upper()))
    return lower, upper


def _has_a_foreign_case(letter: str) -> bool:
    return not letter.isascii() and len(set(_cases(letter))) > 1


def _for_like(letter: str) -> str:
    if letter in "\\%_":
        return f"\\{letter}"
    return "_" if _has_a_foreign_case(letter) else _cases(letter)[0]
