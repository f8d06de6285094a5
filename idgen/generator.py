"""The generator joins a node lease to a sequence, and is what callers ask for IDs.

A background thread renews the lease, so taking an ID never waits for a call to Redis.
"""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable

from redis import Redis, RedisError

from idgen.errors import LeaseError
from idgen.layout import Layout
from idgen.lease import NodeLease
from idgen.sequence import Sequence

RENEWALS_PER_LEASE = 10


def system_clock_ms() -> int:
    return time.time_ns() // 1_000_000


class IdGenerator:
    """A generator issues unique IDs to any thread. A forked child leases its own node number.

    `redis` is a client, or a function that returns one for the current primary.
    `datacenter` and `worker` restrict the node numbers that may be leased. A fully configured
    number is leased like any other, so two processes that share one cannot both issue.
    """

    _keeper: threading.Thread | None
    _leased: threading.Event

    def __init__(
        self,
        redis: Redis | Callable[[], Redis],
        *,
        layout: Layout | None = None,
        datacenter: int | None = None,
        worker: int | None = None,
        lease_ms: int = 3000,
        clock_ms: Callable[[], int] = system_clock_ms,
    ) -> None:
        self._redis = (lambda: redis) if isinstance(redis, Redis) else redis
        self._layout = layout or Layout()
        self._nodes = self._layout.nodes(datacenter, worker)
        self._lease_ms = lease_ms
        self._clock_ms = clock_ms
        self._forget()
        _generators.add(self)

    def next_id(self) -> int:
        return self.take(1)[0]

    def take(self, count: int) -> list[int]:
        """Return `count` increasing IDs, or raise IdError. Only a first call waits for `start`."""
        if not self._started:
            self.start()
        ids: list[int] = []
        with self._lock:
            while len(ids) < count:
                ids += self._sequence.take(count - len(ids), self._lease.grant())
        return ids

    def start(self, *, wait: bool = True) -> None:
        """Lease a node number and keep it renewed. With `wait`, block up to two lease periods."""
        with self._lock:
            if self._keeper is None:
                self._keeper = threading.Thread(target=self._keep, name="idgen", daemon=True)
                self._keeper.start()
        if wait:
            self._leased.wait(2 * self._lease_ms / 1000)
        self._started = True

    def close(self) -> None:
        """Stop for good, and free the node number at once."""
        self._closed.set()
        if self._keeper:
            self._keeper.join()
        # A lease that cannot be given back runs out by itself.
        with self._lock, contextlib.suppress(RedisError):
            self._lease.release(self._sequence.last_ms)

    def _keep(self) -> None:
        while not self._closed.is_set():
            self._lease.refresh()
            with contextlib.suppress(LeaseError):
                self._lease.grant()
                self._leased.set()
            self._closed.wait(self._lease_ms / 1000 / RENEWALS_PER_LEASE)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._started = False
        self._leased = threading.Event()
        self._closed = threading.Event()
        self._keeper = None
        self._lease = NodeLease(self._redis, self._nodes, self._lease_ms, self._clock_ms)
        self._sequence = Sequence(self._layout, self._clock_ms)


_generators: weakref.WeakSet[IdGenerator] = weakref.WeakSet()


def _forget_parent() -> None:
    for generator in _generators:
        generator._forget()


os.register_at_fork(after_in_child=_forget_parent)
