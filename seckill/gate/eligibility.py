"""Who may buy: the block list and presales. The gate judges from memory, and Redis refuses.

So a refusal comes after the check for a replay, and costs no round trip of its own.
"""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from inventory.blocks import blocked_buyers, version_of_blocks
from inventory.common.errors import Problem
from inventory.live.reserve import BLOCKED, NotEligible
from inventory.presale import RequiredClaim
from seckill.auth.tokens import claims_of
from seckill.gate.database import Database
from seckill.gate.http import Request

T = TypeVar("T")

READ_BLOCKS_EVERY_S = 0.5


class Eligibility:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._blocked: frozenset[str] = frozenset()
        self._version: object = None
        self._required_claims: dict[int, str] = {}  # By sale, as Redis last named them.

    async def ask(
        self, script: Callable[..., Awaitable[T]], request: Request, buyer: str, *more: Any
    ) -> T:
        """Calls `script(sale ID, buyer, standing, *more)`."""
        sale_id = request.sale_id
        known = self._required_claims.get(sale_id, "")
        try:
            return await script(sale_id, buyer, self._standing(request, buyer, known), *more)
        except NotEligible as refusal:
            required = refusal.required_claim
            if required in ("", known):
                raise
        self._required_claims[sale_id] = required  # Once for each presale, and each change of it.
        return await script(sale_id, buyer, self._standing(request, buyer, required), *more)

    async def read_blocks(self) -> None:
        """While PostgreSQL is down, the last list stands."""
        with contextlib.suppress(Problem):
            await self._database.run(self._read_if_changed)

    def _read_if_changed(self) -> None:
        version = version_of_blocks()
        if version != self._version:
            self._blocked, self._version = blocked_buyers(), version

    def _standing(self, request: Request, buyer: str, required: str) -> str:
        if buyer in self._blocked:
            return BLOCKED
        if required and _parse(required).is_met_by(claims_of(request.headers[b"authorization"])):
            return required
        return ""


@functools.lru_cache(1024)
def _parse(required: str) -> RequiredClaim:
    return msgspec.json.decode(required, type=RequiredClaim)
