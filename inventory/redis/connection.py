"""The gate reaches each Redis over an asyncio connection that has a circuit breaker.

After a failure the breaker opens, so buyers are refused at once and do not each wait for a timeout.
"""

import asyncio
import logging
import time
from typing import Any

import hiredis
import redis.asyncio
from prometheus_client import Gauge
from redis import RedisError
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ReadOnlyError, ResponseError

from inventory.redis.probes import WRITE_PROBE, forms_of
from inventory.redis.url import public_name

logger = logging.getLogger(__name__)

# The timeout is counted in ticks of the event loop. A loop that is busy with ten thousand clients
# uses up one tick however late it is, so our own overload is not taken for an outage of Redis.
TICK_S = 0.1
TIMEOUT_TICKS = 8
PROBE_INTERVAL_S = 0.2
LOG_INTERVAL_S = 5.0
_BREAKER_OPEN = Gauge(
    "seckill_breaker_open", "1 while a Redis is cut off", ["redis"], multiprocess_mode="livemax"
)


class Connection:
    """A connection that failed is `broken` until its own probe succeeds. No caller is the probe."""

    def __init__(self, url: str) -> None:
        self._name = public_name(url)
        self._socket = redis.asyncio.ConnectionPool.from_url(
            url, protocol=2, retry=Retry(NoBackoff(), 0), socket_timeout=None
        ).make_connection()
        self._loop = asyncio.get_running_loop()
        self._prober: asyncio.Task[None] | None = None
        self._log_after = 0.0
        self._set_broken(False)

    async def exchange(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        """Send the commands in one round trip, never twice. A command's own error is its reply."""
        if self.broken:
            raise redis.ConnectionError("The circuit breaker is open.")
        try:
            return await self._exchange(commands)
        except RedisError:
            self._set_broken(True)
            self._prober = self._loop.create_task(self._probe())
            raise

    def report(self, error: Exception) -> None:
        """Log a failure, at a rate that does not grow with the crowd."""
        if time.monotonic() >= self._log_after:
            self._log_after = time.monotonic() + LOG_INTERVAL_S
            unexpected = None if isinstance(error, RedisError) else error
            logger.error("Redis at %s: %s", self._name, error, exc_info=unexpected)

    async def close(self) -> None:
        if self._prober:
            self._prober.cancel()
        self._set_broken(False)
        await self._socket.disconnect(nowait=True)

    def _set_broken(self, broken: bool) -> None:
        self.broken = broken
        _BREAKER_OPEN.labels(self._name).set(broken)

    async def _probe(self) -> None:
        while self.broken:
            try:
                replies = await self._exchange(forms_of(WRITE_PROBE))
            except Exception as error:  # This loop must survive, since it alone closes the breaker.
                self.report(error)
                replies = []
            if 1 in replies:
                self._set_broken(False)
                logger.info("Redis at %s answers again", self._name)
            else:
                await asyncio.sleep(PROBE_INTERVAL_S)

    async def _exchange(self, commands: list[tuple[Any, ...]]) -> list[Any]:
        timer: asyncio.TimerHandle

        def tick(left: int) -> None:
            nonlocal timer
            if left:
                timer = self._loop.call_later(TICK_S, tick, left - 1)
            else:
                timeout.reschedule(0)

        timer = self._loop.call_later(TICK_S, tick, TIMEOUT_TICKS - 1)
        try:
            async with asyncio.timeout(None) as timeout:
                await self._drop_if_closed()
                packed = b"".join(hiredis.pack_command(command) for command in commands)
                await self._socket.send_packed_command(packed, check_health=False)
                return [await self._read() for _ in commands]
        except TimeoutError as error:
            await self._socket.disconnect(nowait=True)
            raise redis.TimeoutError(f"No answer in {TIMEOUT_TICKS * TICK_S:.1f} s.") from error
        finally:
            timer.cancel()

    async def _drop_if_closed(self) -> None:
        """Drop a connection that Redis closed while idle, so that it costs no buyer a 503."""
        if self._socket.is_connected:
            try:
                stale = await self._socket.can_read()
            except redis.ConnectionError:
                stale = True
            if stale:
                await self._socket.disconnect(nowait=True)

    async def _read(self) -> Any:
        try:
            return await self._socket.read_response()
        except ReadOnlyError:
            # A demoted primary keeps its clients. A new connection follows the address.
            await self._socket.disconnect(nowait=True)
            raise
        except ResponseError as error:
            return error
