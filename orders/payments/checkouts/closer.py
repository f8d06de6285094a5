"""The closer is beat's job that asks the providers about checkouts, each at its own pace.

Its calls run side by side in one event loop, which runs only between its queries. So a provider
that is frozen keeps no thread, and no call of another provider waits for it. Only one beat at a
time has a provider's lease, so two of them stay within its rate limit too.
"""

import asyncio
import time
import uuid
from datetime import timedelta
from typing import Any

import uvloop
from django.db import connection
from django.db.models.functions import Now

from orders.models import Checkout, Status
from orders.payments.checkouts import closing
from orders.payments.providers import BY_NAME, SHOP, Lines
from orders.payments.providers.base import Provider, Verdict

TURN_S = 5  # After this long the job returns, so that beat can stop. Its calls go on in the next.
SLICE_S = 0.2
LOOK_EVERY_S = 0.2  # Open checkouts get only a little of the rate, which buyers need for opening.
LEASE = timedelta(seconds=3)
State = Checkout.State

_TAKE_LEASE = """
    INSERT INTO orders_closinglease AS lease VALUES (%(provider)s, %(owner)s, now() + %(lease)s)
    ON CONFLICT (provider) DO UPDATE SET owner = excluded.owner, ends_at = excluded.ends_at
    WHERE lease.owner = excluded.owner OR lease.ends_at < now()"""


class Closer:
    def __init__(self) -> None:
        self._id = uuid.uuid4()
        self._loop, self._lines = uvloop.new_event_loop(), Lines(is_paced=True)
        self._calls: dict[asyncio.Task[Verdict], Checkout] = {}
        self._next_look_at = dict.fromkeys(BY_NAME, 0.0)

    def run(self) -> None:
        """Ask about the checkouts that are due, until none is left or the turn is over."""
        until = time.monotonic() + TURN_S
        while time.monotonic() < until:
            for provider in _providers_with_work():
                self._start_calls(provider)
            if not self._calls:
                return
            done, _ = self._loop.run_until_complete(asyncio.wait(self._calls, timeout=SLICE_S))
            for call in done:
                closing.save(self._calls.pop(call), call.result())

    def close(self) -> None:
        for call in self._calls:
            call.cancel()
        self._loop.run_until_complete(self._lines.close())
        self._loop.close()

    def _start_calls(self, provider: Provider) -> None:
        in_hand = [each.pk for each in self._calls.values() if each.provider == provider.name]
        # Enough calls must wait on the line to keep it busy until the next slice.
        wanted = int(2 * SLICE_S * provider.calls_per_s) - self._lines[provider.name].waiting
        room = min(wanted, provider.parallel - len(in_hand))
        if not self._take_lease(provider) or room <= 0:
            return
        due = Checkout.objects.filter(provider=provider.name, ask_at__lte=Now())
        due = due.exclude(pk__in=in_hand).select_related("order__sale").order_by("ask_at")
        checkouts = list(due.filter(state__in=(State.CLOSING, State.LAPSING))[:room])
        if not checkouts and time.monotonic() > self._next_look_at[provider.name]:
            checkouts = list(due.filter(state=State.OPEN)[:1])
            self._next_look_at[provider.name] = time.monotonic() + LOOK_EVERY_S
        for checkout in checkouts:
            if provider is SHOP and checkout.order.status != Status.PENDING:
                Checkout.objects.filter(pk=checkout.pk).end(State.UNANSWERED)
            else:
                self._calls[self._loop.create_task(closing.ask(self._lines, checkout))] = checkout

    def _take_lease(self, provider: Provider) -> bool:
        with connection.cursor() as cursor:
            facts: dict[str, Any] = {"provider": provider.name, "owner": self._id, "lease": LEASE}
            cursor.execute(_TAKE_LEASE, facts)
            return cursor.rowcount == 1


def _providers_with_work() -> list[Provider]:
    """One query probes the index once for each provider."""
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT name FROM unnest(%s::text[]) AS name WHERE EXISTS (
                   SELECT FROM orders_checkout
                   WHERE provider = name AND ask_at <= now() OFFSET 0)""",
            [list(BY_NAME)],
        )
        return [BY_NAME[name] for (name,) in cursor.fetchall()]
