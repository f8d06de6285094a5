"""Bounds the memory that bodies above the usual size may take, since anyone can send them.

Only bytes that have really arrived count. When they no longer fit, the body that has been arriving
for longest is dropped, and not the newest. So senders who stall push out each other, and a sender
at a normal speed always finds room.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from inventory.common.errors import Code, Problem
from seckill.http.bodies import MAX_BODY_BYTES, max_body_bytes, too_large
from seckill.http.messages import Request

MAX_BYTES = 64 * 2**20
STALLED_AFTER_S = 3


@dataclass
class _Upload:
    began_at: float = field(default_factory=time.monotonic)
    size: int = 0  # The bytes that it holds of the room.


class LargeBodies:
    def __init__(self, *, on_crowding_out: Callable[[], None] = lambda: None) -> None:
        """`on_crowding_out` is called when a body is dropped although its sender was not slow."""
        self._on_crowding_out = on_crowding_out
        self._held = 0
        self._arriving: dict[asyncio.Timeout, _Upload] = {}  # The oldest comes first.

    @contextlib.asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[bytes]:
        """Yields the body, which keeps its room until the caller is done with it."""
        upload = _Upload()
        try:
            while request.has_more and len(request.received) <= MAX_BODY_BYTES:
                await request.client.read_more(request)
            if len(request.received) > MAX_BODY_BYTES:
                await asyncio.create_task(self._receive(request, upload))
            yield bytes(request.received)
        finally:
            self._resize(upload, 0)

    async def _receive(self, request: Request, upload: _Upload) -> None:
        """To drop a body is to make its timeout run out at once."""
        limit = max_body_bytes(request.path)
        try:
            async with asyncio.timeout(None) as timeout:
                self._arriving[timeout] = upload
                while timeout in self._arriving:
                    if len(request.received) > limit:
                        raise too_large(limit)
                    self._resize(upload, len(request.received))
                    self._make_room()
                    if request.has_more:
                        await request.client.read_more(request)
                    elif timeout in self._arriving:
                        return
                raise TimeoutError
        except TimeoutError as error:
            raise Problem(Code.UNAVAILABLE, "Too many large bodies are arriving.") from error
        finally:
            self._arriving.pop(timeout, None)

    def _make_room(self) -> None:
        while self._held > MAX_BYTES and self._arriving:
            timeout = next(iter(self._arriving))
            oldest = self._arriving.pop(timeout)
            timeout.reschedule(0)
            self._resize(oldest, 0)
            if time.monotonic() < oldest.began_at + STALLED_AFTER_S:
                self._on_crowding_out()

    def _resize(self, upload: _Upload, size: int) -> None:
        self._held += size - upload.size
        upload.size = size
