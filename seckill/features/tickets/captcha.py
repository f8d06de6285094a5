"""This module hands out captchas, and reads a buyer's answer to one.

Making an image or a sound would stall the gate, so a child process for each kind makes them ahead.
None is given out twice.
"""

import asyncio
import contextlib
import math
import re
import sys
import unicodedata
from collections.abc import AsyncIterator
from typing import Literal, NamedTuple

from inventory.common.errors import Code, Problem

POOL_SIZE = 2000
IMAGES_PER_SOUND = 20  # A sound is about as large as this many images, so fewer are kept ready.
MAX_LINE_BYTES = 2**18  # The longest sound takes about 160 kB.
WAIT_S = 3
CaptchaKind = Literal["image", "audio"]


class Puzzle(NamedTuple):
    answer: str
    data_url: str


def read_answer(given_id: object, answer: object) -> tuple[str, str]:
    """Returns the challenge's ID and the answer in plain digits, each empty if it is malformed."""
    challenge_id = re.fullmatch(r"[0-9a-f]{32}", str(given_id).strip().lower())
    typed = "".join(unicodedata.normalize("NFKC", str(answer)).split())
    number = re.fullmatch(r"\+?(\d{1,9})(\.0*)?", typed)
    return challenge_id[0] if challenge_id else "", str(int(number[1])) if number else ""


class Puzzles:
    def __init__(self, kind: CaptchaKind) -> None:
        size = POOL_SIZE if kind == "image" else math.ceil(POOL_SIZE / IMAGES_PER_SOUND)
        self._kind = kind
        self._pool: asyncio.Queue[Puzzle] = asyncio.Queue(size)
        self._filler: asyncio.Task[None] | None = None

    def prepare(self) -> None:
        if self._filler is None or self._filler.done():
            self._filler = asyncio.create_task(self._fill())

    @contextlib.asynccontextmanager
    async def one(self) -> AsyncIterator[Puzzle]:
        """Yields a fresh puzzle. It goes back unseen if the buyer is refused."""
        self.prepare()
        try:
            async with asyncio.timeout(WAIT_S):
                puzzle = await self._pool.get()
        except TimeoutError as error:
            raise Problem(Code.UNAVAILABLE, "No captcha is ready yet.") from error
        try:
            yield puzzle
        except Problem:
            with contextlib.suppress(asyncio.QueueFull):
                self._pool.put_nowait(puzzle)
            raise

    async def close(self) -> None:
        if self._filler:
            self._filler.cancel()
            await asyncio.wait([self._filler])

    async def _fill(self) -> None:
        painter = await asyncio.create_subprocess_exec(
            sys.executable,
            "-Pm",
            "seckill.features.tickets.painter",
            self._kind,
            stdout=asyncio.subprocess.PIPE,
            limit=MAX_LINE_BYTES,
        )
        try:
            while painter.stdout and (line := await painter.stdout.readline()).endswith(b"\n"):
                await self._pool.put(Puzzle(*line.decode().split()))
        finally:
            with contextlib.suppress(ProcessLookupError):
                painter.kill()
            await painter.communicate()
