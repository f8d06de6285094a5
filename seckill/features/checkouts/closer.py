"""The closer is beat's job that asks the providers about checkouts, each at its own pace.

Its calls run side by side in one event loop, which runs only between its queries. So a provider
that is frozen keeps no thread, and no call of another provider waits for it. Only one beat at a
time has a provider's lease, so two of them stay within its rate limit too.
"""

import asyncio
import time
import uuid
from collections import defaultdict
from datetime import timedelta

import uvloop

from inventory.database import run_sql
from orders.models import Checkout, Status
from seckill.features.checkouts import closing
from seckill.features.checkouts.providers import BY_NAME, SHOP_HOOK, Clients
from seckill.features.checkouts.providers.base import Provider, Verdict

TURN_S = 5  # After this long the job returns, so that beat can stop. Its calls go on in the next.
SLICE_S = 0.2
LOOK_EVERY_S = 0.2  # Open checkouts get only a little of the rate, which buyers need for opening.
LEASE = timedelta(seconds=3)
State = Checkout.State

_MOST_DUE = max(provider.parallel for provider in BY_NAME.values())
# Each provider and state is a probe of its own, which reads the index in order. So a backlog costs
# nothing, even if it grew faster than the planner's statistics.
_DUE = """
    SELECT name, due.id, wanted
    FROM unnest(%(providers)s::text[]) AS name, unnest(%(states)s::text[]) AS wanted, LATERAL (
        SELECT id, ask_at FROM orders_checkout
        WHERE provider = name AND state = wanted AND ask_at <= now()
        ORDER BY ask_at LIMIT %(most)s) AS due
    ORDER BY ask_at"""
_TAKE_LEASE = """
    INSERT INTO orders_closinglease AS lease VALUES (%(provider)s, %(owner)s, now() + %(lease)s)
    ON CONFLICT (provider) DO UPDATE SET owner = excluded.owner, ends_at = excluded.ends_at
    WHERE lease.owner = excluded.owner OR lease.ends_at < now() RETURNING true"""


class Closer:
    def __init__(self) -> None:
        self._id = uuid.uuid4()
        self._loop, self._clients = uvloop.new_event_loop(), Clients(is_paced=True)
        self._calls: dict[asyncio.Task[Verdict], Checkout] = {}
        self._next_look_at = dict.fromkeys(BY_NAME, 0.0)

    def run(self) -> None:
        """Ask about the checkouts that are due, until none is left or the turn is over."""
        until = time.monotonic() + TURN_S
        while time.monotonic() < until:
            for name, due in _due().items():
                self._start_calls(BY_NAME[name], due)
            if not self._calls:
                return
            done, _ = self._loop.run_until_complete(asyncio.wait(self._calls, timeout=SLICE_S))
            for call in done:
                closing.save(self._calls.pop(call), call.result())

    def close(self) -> None:
        for call in self._calls:
            call.cancel()
        self._loop.run_until_complete(self._clients.close())
        self._loop.close()

    def _start_calls(self, provider: Provider, due: list[tuple[int, str]]) -> None:
        in_hand = {each.pk for each in self._calls.values() if each.provider == provider.name}
        # Enough calls must wait on the client to keep it busy until the next slice.
        wanted = int(2 * SLICE_S * provider.calls_per_s) - self._clients[provider.name].waiting
        room = min(wanted, provider.parallel - len(in_hand))
        if not self._take_lease(provider) or room <= 0:
            return
        chosen = [pk for pk, state in due if state != State.OPEN and pk not in in_hand][:room]
        if not chosen and time.monotonic() > self._next_look_at[provider.name]:
            chosen = [pk for pk, _ in due if pk not in in_hand][:1]
            self._next_look_at[provider.name] = time.monotonic() + LOOK_EVERY_S
        for checkout in Checkout.objects.filter(pk__in=chosen).select_related("order__sale"):
            if checkout.state not in Checkout.UNENDED:
                continue  # A notification has just ended it.
            if provider is SHOP_HOOK and checkout.order.status != Status.PENDING:
                Checkout.objects.filter(pk=checkout.pk).end(State.UNANSWERED)
            else:
                self._calls[self._loop.create_task(closing.ask(self._clients, checkout))] = checkout

    def _take_lease(self, provider: Provider) -> bool:
        facts = {"provider": provider.name, "owner": self._id, "lease": LEASE}
        return bool(run_sql(_TAKE_LEASE, facts))


def _due() -> dict[str, list[tuple[int, str]]]:
    """Return the ID and the state of each provider's first checkouts that are due."""
    due = defaultdict(list)
    states = [state.value for state in Checkout.UNENDED]
    asked = {"providers": list(BY_NAME), "states": states, "most": _MOST_DUE}
    for name, pk, state in run_sql(_DUE, asked):
        due[name].append((pk, state))
    return due
