"""A process leases its node number from Redis, and issues IDs only while the lease is live.

The process counts its lease as over before Redis does. So even after a freeze, it has stopped by
the time that Redis gives the number to another process.
"""

import secrets
import time
from collections.abc import Callable
from importlib.resources import files
from typing import Any, NamedTuple

from redis import Redis

from idgen.errors import LeaseError

REGISTRY_KEY = "idgen:nodes"
_SCRIPT = (files("idgen") / "lease.lua").read_text()
_REFUSALS = {
    b"taken": "Every node number that this process may use is leased to another process.",
    b"quarantine": "Redis is new or restarted, and grants no node number for one lease period.",
    b"lost": "The lease ran out, or its node number went to another process.",
}


class Grant(NamedTuple):
    """A grant lets `node` date IDs in (after_ms, until_ms], until the monotonic `deadline`."""

    node: int
    after_ms: int
    until_ms: int
    deadline: float


class NodeLease:
    """This is one process's lease on one node number."""

    def __init__(
        self, redis: Callable[[], Redis], nodes: range, lease_ms: int, clock_ms: Callable[[], int]
    ) -> None:
        self._redis = redis
        self._nodes = nodes
        self._lease_ms = lease_ms
        self._clock_ms = clock_ms
        self._token = secrets.token_hex(16)  # Host names and PIDs repeat across containers.
        self._grant: Grant | None = None
        self._usable_at = 0.0
        self._refusal = "No node number has been leased yet."

    def grant(self) -> Grant:
        if (grant := self._live()) is None:
            raise LeaseError(self._refusal)
        if time.monotonic() < self._usable_at:
            raise LeaseError("Redis forbids INFO, so a new node number waits for one lease period.")
        return grant

    def refresh(self) -> None:
        """Renew a live lease, or ask for a new one. A failure is raised later, by `grant`."""
        current = self._live()
        # The deadline counts from before the call, so this process gives up before Redis does.
        deadline = time.monotonic() + self._lease_ms / 1000
        until_ms = self._clock_ms() + self._lease_ms
        try:
            if current:
                status, *granted = self._call("renew", until_ms, current.node)
            else:
                nodes = self._nodes
                status, *granted = self._call("acquire", until_ms, nodes[0], nodes[-1], nodes.step)
        except Exception as error:  # The thread that renews the lease must survive any error.
            self._refusal = f"The node lease cannot be renewed: {error}"
            return
        self._refusal = _REFUSALS.get(status, _REFUSALS[b"lost"])
        if status != b"ok":
            self._grant = None
        elif not current:
            node, after_ms, wait_ms = granted
            self._usable_at = time.monotonic() + wait_ms / 1000
            self._grant = Grant(node, after_ms, until_ms, deadline)
        elif self._live():
            # Only an unbroken lease is extended. In a gap, Redis may have forgotten another owner.
            self._grant = current._replace(until_ms=until_ms, deadline=deadline)

    def release(self, last_ms: int) -> None:
        current, self._grant = self._live(), None
        self._refusal = "The node number was given back."
        if current:
            self._call("release", max(last_ms, current.after_ms), current.node)

    def _live(self) -> Grant | None:
        grant = self._grant
        return grant if grant and time.monotonic() < grant.deadline else None

    def _call(self, action: str, *numbers: int) -> Any:
        redis = self._redis()
        return redis.eval(_SCRIPT, 1, REGISTRY_KEY, action, self._token, self._lease_ms, *numbers)
