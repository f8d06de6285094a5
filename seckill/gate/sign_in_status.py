"""Tells the sale page whether the shop's sign-in is up, before it goes there to renew a token.

A browser cannot find that out for another site. Seckill may have no way to that site either, so
silence counts only once this process has had an answer from it.
"""

import asyncio
import contextlib
import math
import time

from django.conf import settings

from inventory.common.errors import Code, Problem
from inventory.common.outgoing import FAILURES, new_session, proxy_for
from seckill.gate.routing import route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Answer, Request, json_answer

ASK_EVERY_S, DEADLINE_S = 3, 2
_DOWN = (500, 502, 503, 504)


class SignInRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._asked_at, self._has_answered = -math.inf, False
        self._is_up: asyncio.Task[bool] | None = None
        runtime.each_second.append(self._ask_a_first_time)
        runtime.at_the_end.append(self._close)

    @route("GET", "/sign-in-status")
    async def show(self, request: Request) -> Answer:
        if settings.SECKILL_SIGN_IN_URL and not await asyncio.shield(self._latest()):
            raise Problem(Code.UNAVAILABLE, "The shop's sign-in does not answer.")
        return json_answer(200, {})

    def _ask_a_first_time(self) -> None:
        if settings.SECKILL_SIGN_IN_URL and not self._is_up:
            self._latest()

    async def _close(self) -> None:
        if self._is_up:
            await self._is_up

    def _latest(self) -> asyncio.Task[bool]:
        if not self._is_up or time.monotonic() > self._asked_at + ASK_EVERY_S:
            self._asked_at, self._is_up = time.monotonic(), asyncio.create_task(self._ask())
        return self._is_up

    async def _ask(self) -> bool:
        url = settings.SECKILL_SIGN_IN_URL.replace("{return_to}", "")
        with contextlib.suppress(*FAILURES):
            async with (
                asyncio.timeout(DEADLINE_S),
                new_session(connections=1, decompress=False) as session,
                session.head(url, proxy=proxy_for(url)) as response,
            ):
                self._has_answered = True
                return response.status not in _DOWN
        return not self._has_answered
