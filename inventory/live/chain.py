"""Every script that gives something away, or answers a buyer, is run from here.

There are two ways. The gate's answers wait until PostgreSQL has confirmed the state from which they
came. A transaction that holds a sale's lock pushes its own link, so that both commit or neither.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from django.db import transaction
from redis import RedisError

from inventory.common.errors import Code, Problem
from inventory.journal import links
from inventory.journal.links import COMMITTED, KnownHead, Position
from inventory.journal.pusher import UNKNOWN, Pusher
from inventory.live import SaleMissing
from inventory.live.keys import SaleOperation, SaleScript
from inventory.live.traffic import HISTORY_SECONDS
from inventory.locks import require_locked
from inventory.models import Sale
from inventory.redis.batcher import Batch, Batcher, Call

_CONFIRM = SaleScript("confirm")
_SEEN = SaleScript("seen")


def confirm(sale_id: int, head: KnownHead) -> None:
    """Tells Redis of a committed head. Raises SaleMissing if it lacks that link."""
    _CONFIRM(sale_id, head=head, history_seconds=HISTORY_SECONDS)


def last_committed(sale_id: int) -> int:
    return _SEEN(sale_id)[0]


def has_lost_commits(sale: Sale) -> bool:
    """Says whether Redis has seen commits of this locked sale that PostgreSQL lacks.

    Redis is asked first. Whatever it has been told was committed before then, so this is no race.
    """
    require_locked(sale.pk)
    committed, cursor = _SEEN(sale.pk)
    return committed > links.read_head(sale.pk).number or cursor > sale.ledger_head


def run_as_a_link(script: SaleScript, sale_id: int, *blobs: bytes, **args: object) -> Any:
    """The caller has locked the sale. Its head stays locked too, so the gate's pushes wait."""
    require_locked(sale_id)
    head, link_id = links.read_head(sale_id, lock=True), links.new_link_id()
    reply, fields = script(sale_id, *blobs, head=head, link=str(link_id), **args)
    links.push(sale_id, Position(*fields), own_link=link_id)
    confirm_after_the_commit(sale_id)
    return reply


def confirm_after_the_commit(sale_id: int) -> None:
    def tell_redis() -> None:
        with contextlib.suppress(RedisError, SaleMissing):  # The sweep tells it, or rebuilds it.
            confirm(sale_id, links.read_head(sale_id))

    transaction.on_commit(tell_redis)


class _Confirmations(SaleOperation):
    script = _CONFIRM

    def call(self, sale_id: int, requests: list[Any]) -> Call:
        """Heads only move on, so the last request stands for all."""
        return Call(requests[-1], memo=len(requests))

    def answers(self, sale_id: int, reply: Any, call: Call) -> list[Any]:
        return [reply] * call.memo


_CONFIRMATIONS = _Confirmations()


class ChainedOperation(SaleOperation):
    """Its script takes `head` and `link`, and returns its reply and then the chain's position."""

    def __init__(self, batcher: Batcher, pusher: Pusher, trigger: Callable[..., None]) -> None:
        """`trigger` is called with the IDs of the sales for which the journal has new work."""
        self._batcher, self._pusher, self._trigger = batcher, pusher, trigger

    def call(self, target: int, requests: list[Any]) -> Call:
        return Call({"requests": requests, **self.options, **self.chain_arguments(target)})

    def chain_arguments(self, target: int) -> dict[str, object]:
        """Raises Problem while nothing can be pushed, so that nothing more is taken in Redis."""
        chain = self.chain(target)
        if not self._pusher.can_push(chain):
            raise Problem(Code.UNAVAILABLE)
        head = self._pusher.heads.get(chain, False)
        return {"chain": chain, "head": head, "link": str(links.new_link_id())}

    def error(self, target: int, reply: Any) -> Exception | None:
        if error := super().error(target, reply):
            self._pusher.heads.pop(self.chain(target), None)  # PostgreSQL may have gone back.
        return error

    def deliver(self, batch: Batch, reply: Any) -> None:
        chain, position = batch.call.named["chain"], Position(*reply[1])
        self._pusher.push(chain, position, partial(self._pushed, batch, reply[0], position))

    def sales_of_the_link(self, batch: Batch, reply: Any) -> Iterable[int]:
        return [batch.target]

    def may_answer_alone(self, chain: int, position: Position) -> bool:
        """Says whether to answer from this state although PostgreSQL cannot be asked."""
        return False

    def _pushed(self, batch: Batch, reply: Any, position: Position, outcome: str) -> None:
        chain, link_id = batch.call.named["chain"], position.id.decode()
        head = self._pusher.heads.get(chain)
        if outcome == UNKNOWN and self.may_answer_alone(chain, position):
            super().deliver(batch, reply)
        elif outcome == UNKNOWN:
            batch.fail()
        elif outcome != COMMITTED or head is None:
            if head:
                refused = {"number": position.number, "id": link_id}
                self._batcher.notify(_CONFIRMATIONS, chain, {"head": head, "refused": refused})
            batch.fail(partial(SaleMissing, batch.target))
        elif link_id == batch.call.named["link"]:  # Its parent was the head, so Redis was current.
            self._trigger(*self.sales_of_the_link(batch, reply))
            super().deliver(batch, reply)
        elif link_id == head.id:
            super().deliver(batch, reply)
        else:
            self._deliver_unless_behind(batch, reply, head)

    def _deliver_unless_behind(self, batch: Batch, reply: Any, head: KnownHead) -> None:
        """PostgreSQL is further on. Either others have bought since, or Redis is an older copy."""

        def decide(asked: asyncio.Future[int]) -> None:
            if isinstance(asked.exception(), SaleMissing):
                batch.fail(partial(SaleMissing, batch.target))
            elif asked.exception() or asked.result() > head.number:  # It has been rebuilt since.
                batch.fail()
            else:
                SaleOperation.deliver(self, batch, reply)

        chain = batch.call.named["chain"]
        try:
            self._batcher.submit(_CONFIRMATIONS, chain, {"head": head}).add_done_callback(decide)
        except Problem:
            batch.fail()
