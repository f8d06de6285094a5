"""These functions move a chain's head. They block, so they are for workers, beat and Django.

Most take the ID of any sale on the chain. Lock a sale before its head, and several heads in order.
"""

import secrets
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from inventory.journal.chains import CHAIN, chain_of
from inventory.live import SaleMissing
from inventory.models import Head, Link, Sale, Sales

COMMITTED, BUSY = "committed", "busy"
LOCKED = "locked"  # This kind of link is never stored. See push.sql.
_PUSH = "SELECT * FROM seckill_push(%s, %s)"
_READ = f"""
    SELECT id, number, links[1]::text, settled
    FROM inventory_sale JOIN inventory_head ON chain = {CHAIN} WHERE id = ANY(%s)"""


class KnownHead(msgspec.Struct, frozen=True):
    """A head as it was read, in the form in which Redis is told of it."""

    number: int
    id: str
    settled: int = 0  # The sale has at least this many orders, so the rest of its claims wait.


class Position(NamedTuple):
    """Where Redis's chain ended when a script returned."""

    number: int
    id: bytes
    cursor: bytes  # The movements that Redis had applied, of all the chain's ledgers.
    tail: list[bytes]

    def as_push(self, chain: int, *, may_wait: bool, with_tail: bool = True) -> bytes:
        heading = b"%d\t%b\t%b\t%d" % (chain, self.id, self.cursor, may_wait)
        return b"\n".join([heading, *self.tail]) if with_tail else heading

    def links_after(self, number: int, sale_id: int) -> list[Link]:
        """Returns one sale's parts of these links of the tail, as the rows that a push makes."""
        rows = []
        for line in self.tail:
            its, _id, _parent, kind, _time, *parts = line.decode().split("\t")
            for start in range(0, len(parts) if int(its) > number else 0, 4):
                size, units, content, *sale = parts[start : start + 4]
                if sale in ([], [str(sale_id)]):
                    part = {"size": int(size), "units": _json(units), "content": content}
                    rows.append(Link(number=int(its), kind=kind, **part))
        return rows


_json = msgspec.json.decode


def install_functions(**_: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(Path(__file__).with_name("push.sql").read_text())


def new_link_id() -> int:
    return secrets.randbits(63)


def read_heads(sale_ids: list[int], *, lock: bool = False) -> dict[int, KnownHead]:
    with connection.cursor() as cursor:
        cursor.execute(_READ + (" FOR UPDATE OF inventory_head" if lock else ""), [sale_ids])
        return {sale_id: KnownHead(*head) for sale_id, *head in cursor.fetchall()}


def read_head(sale_id: int, *, lock: bool = False) -> KnownHead:
    """Raises SaleMissing for an archived sale, or one that `seckill migrate` has yet to reach."""
    if head := read_heads([sale_id], lock=lock).get(sale_id):
        return head
    raise SaleMissing(sale_id)


def sales_without_a_head() -> Sales:
    """Selects the sales of an earlier release that `seckill migrate` has yet to convert."""
    return Sale.objects.filter(archived_at=None).exclude(pk__in=Head.objects.values("chain"))


def start_chains(chains: list[int]) -> None:
    """A sale in a campaign has a head of its own too, which waits in case that it leaves."""
    Head.objects.bulk_create([Head(chain=chain, links=[new_link_id()]) for chain in chains])


def cut(sale_id: int) -> None:
    """Gives the head a fresh ID. No Redis has that link, so none can push until it is rebuilt.

    The number stays, so that a Redis which has seen higher ones committed can still be told apart.
    """
    Head.objects.filter(chain=chain_of(sale_id)).update(links=[new_link_id()])


def restart(sale_id: int, *, after: int = 0) -> KnownHead:
    """Gives the head a fresh ID and a higher number, from which a load of Redis may go on."""
    head = read_head(sale_id, lock=True)
    number, link_id = max(head.number, after) + 1, new_link_id()
    Head.objects.filter(chain=chain_of(sale_id)).update(number=number, links=[link_id])
    return KnownHead(number, str(link_id), head.settled)


def end_chain(chain: int) -> None:
    """Nothing can be pushed from now on."""
    Head.objects.filter(chain=chain).delete()


def push(sale_id: int, position: Position, *, own_link: int | None = None) -> None:
    """Raises SaleMissing if PostgreSQL refuses the tail. A busy head is left for another time."""
    with connection.cursor() as cursor:
        text = position.as_push(chain_of(sale_id), may_wait=True).decode()
        cursor.execute(_PUSH, [text, own_link])
        if cursor.fetchone()[0] not in (COMMITTED, BUSY):
            raise SaleMissing(sale_id)
