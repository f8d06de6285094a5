"""The intake takes a payment notification from its arrival in a web process to its answer.

There are two steps, and each has a thread that no other traffic can take. First, all the
notifications that have arrived are recorded in one commit, which needs no sale's lock. Then they
are applied to their orders. So a busy sale can delay an answer, but never the record.
"""

import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence

from inventory.common.batches import Batches, Thread
from inventory.common.client import NoAnswer
from inventory.common.errors import Code, Problem
from inventory.common.supervision import surviving
from orders.models import Notice, Payment
from orders.payments.apply import apply_payments
from orders.payments.facts import News, Refused
from orders.payments.receivers import Receiver
from orders.payments.record import RowOrRefusal, notice_handler
from orders.payments.senders import Headers, Sender

Recorded = Payment | Notice
Read = Callable[[Headers, bytes], Awaitable[Sequence[News]]]

RECORD_WAIT_S = 8  # After this long the sender gets 503, although the record may still be made.


class Intake:
    def __init__(self, new_thread: Callable[[str], Thread]) -> None:
        self._receiver, self._recorder = Receiver(), new_thread("record-payments")
        self._recording = Batches(self._recorder, self._record_all)
        self._applying = Batches(new_thread("apply-payments"), _apply_all)

    async def take(
        self, sender: Sender, read: Read, headers: Headers, body: bytes
    ) -> Recorded | None:
        """Return the last row that the notification led to, or None if it was of no use.

        Whatever has a good signature is kept, even if it is then refused with a Problem.
        """
        sender.verify(headers, body)
        recorded = None
        try:
            for callback in await self._read(read, headers, body):
                recorded = await self._record(callback)
                if isinstance(recorded, Notice) or (recorded and recorded.state == "waiting"):
                    with contextlib.suppress(Problem):  # Beat applies a row that stays waiting.
                        recorded = await self._applying.ask(recorded, sender.answers_within_s)
        except NoAnswer as silence:  # This is the provider's own trouble, and delays no expiry.
            reason = f"Its object could not be fetched: {silence}"
            raise Problem(Code.UNAVAILABLE, reason) from silence
        except Exception as error:
            if isinstance(error, Problem) and error.code is not Code.UNAVAILABLE:
                await self._record(Refused(sender.name, str(error), body))
            else:
                self.delay_expiry()  # The fault is Seckill's, so the sender gets time to repeat it.
            raise
        return recorded

    def delay_expiry(self) -> None:
        """Delay expiry, since a payment may have been turned away for a reason of Seckill's own."""
        self._receiver.note_outage()

    async def report_progress(self) -> None:
        """Let expiry go on while no payment arrives, by recording a batch with none in it."""
        with contextlib.suppress(Problem):
            await self._recording.ask(None, RECORD_WAIT_S)

    async def close(self) -> None:
        with contextlib.suppress(Problem):
            await self._recorder.run(self._receiver.stop)

    async def _read(self, read: Read, headers: Headers, body: bytes) -> Sequence[News]:
        try:
            return await read(headers, body)
        except (ValueError, RecursionError) as error:
            detail = f"The notification cannot be read: {error}"
            raise Problem(Code.INVALID_REQUEST, detail) from error

    async def _record(self, report: News) -> Recorded | None:
        outcome = await self._recording.ask((report, time.monotonic()), RECORD_WAIT_S)
        if isinstance(outcome, Problem):
            raise outcome
        return outcome

    def _record_all(self, arrivals: list[tuple[News, float] | None]) -> list[RowOrRefusal]:
        with surviving("recording payments"):
            outcomes = iter(self._receiver.record([each for each in arrivals if each]))
            return [next(outcomes) if each else None for each in arrivals]
        raise Problem(Code.UNAVAILABLE)


def _apply_all(rows: list[Recorded]) -> list[Recorded]:
    """Apply the rows and return each as it then is. A notice about a payment yields the payment."""
    with surviving("payments"):
        pks = {row.pk for row in rows if isinstance(row, Payment)}
        done = apply_payments(payments=Payment.objects.filter(pk__any=pks))
        done |= Payment.objects.in_bulk(pks - done.keys())  # Another process may have applied them.
        return [
            done.get(row.pk, row) if isinstance(row, Payment) else _apply_notice(row)
            for row in rows
        ]
    return rows


def _apply_notice(notice: Notice) -> Recorded:
    handler = notice_handler()
    return handler.apply(notice) if handler else notice
