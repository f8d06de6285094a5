"""A route of the gate returns either its answer, or a way to get the answer later."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec

from seckill.http.messages import Answer


class Later(msgspec.Struct):
    """When `future` is done, `then` is called with it, and goes on as a route does.

    A route that waits is simply a coroutine. Only the purchase uses this, to save a task's cost.
    """

    future: asyncio.Future[Any]
    then: Callable[[Any], "Outcome"]


Outcome = Answer | Later | Coroutine[Any, Any, "Outcome"]
