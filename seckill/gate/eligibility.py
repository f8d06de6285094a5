"""Who may buy: the block list and presales.

A web process works out a buyer's eligibility from memory, and sends it along with the request.
Redis does the refusing. So a winner who retries is replayed first, and the check costs no round
trip.

A process learns a presale's requirement from Redis's first refusal, and then asks again.

Until it has read the block list and the sales' claims once, a process cannot tell who may buy. It
sends everyone as blocked, so that Redis still replays winners, and answers the others with 503.
"""

import contextlib
import functools
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from django.db.models import Count, Sum

from inventory.common.batches import Thread
from inventory.common.errors import Code, Problem
from inventory.live.reserve import BLOCKED, NotEligible
from inventory.models import Block
from inventory.presale import Requirement
from seckill.auth.buyer_claims import note_and_compare_claims
from seckill.auth.tokens import SESSION_PREFIX, fields_of

T = TypeVar("T")

READ_BLOCKS_EVERY_S = 0.5
COMPARE_CLAIMS_EVERY_S = 1
REHEARSER_NAME = "rehearsal-"  # A rehearsal's buyers have this name, and then its sale's ID.
REHEARSER = SESSION_PREFIX + REHEARSER_NAME
logger = logging.getLogger(__name__)


class Eligibility:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._blocked: frozenset[str] = frozenset()
        self._version: object = None
        self._requirements: dict[int, str] = {}  # Each presale's, as Redis last spelled it.
        self._under_another_claim: dict[int, str] = {}
        self._unread = {"blocks", "claims"}

    def require_first_reading(self) -> None:
        if self._unread:
            raise Problem(Code.UNAVAILABLE, "PostgreSQL has not yet said who may buy.")

    def require_fitting_token(self, sale_id: int, buyer: str) -> None:
        """Refuse a token whose buyer means nothing in this sale, before an entry."""
        self.require_first_reading()
        self._require_own_sale(sale_id, buyer)

    def _require_own_sale(self, sale_id: int, buyer: str) -> None:
        if sale_id in self._under_another_claim:
            raise Problem(Code.UNAVAILABLE, self._under_another_claim[sale_id])
        # An operator can make thousands of these tokens, but only for one rehearsal.
        if buyer.startswith(REHEARSER) and not buyer.startswith(f"{REHEARSER}{sale_id}-"):
            raise Problem(Code.NOT_ELIGIBLE, "This token is for a rehearsal, and no other sale.")

    def of_buyer(self, sale_id: int, buyer: str, authorization: bytes) -> str:
        """BLOCKED, or the sale's requirement if the verified token meets it, or else ""."""
        if self._under_another_claim or buyer.startswith(REHEARSER):
            self._require_own_sale(sale_id, buyer)
        if self._unread or buyer in self._blocked:
            return BLOCKED
        requirement = self._requirements.get(sale_id)
        if requirement and _parse(requirement).is_met_by(fields_of(authorization)):
            return requirement
        return ""

    def learn(self, sale_id: int, refusal: NotEligible) -> None:
        """Takes in Redis's refusal. Before the first reading it is no verdict, and becomes 503."""
        self.require_first_reading()
        if refusal.requirement:
            self._requirements[sale_id] = refusal.requirement

    async def ask(
        self,
        script: Callable[..., Awaitable[T]],
        sale_id: int,
        buyer: str,
        authorization: bytes,
        *more: Any,
    ) -> T:
        """Calls `script(sale_id, buyer, eligibility, *more)`, and again if its refusal is news."""
        eligibility = self.of_buyer(sale_id, buyer, authorization)
        try:
            return await script(sale_id, buyer, eligibility, *more)
        except NotEligible as refusal:
            self.learn(sale_id, refusal)
            if eligibility == self.of_buyer(sale_id, buyer, authorization):
                raise
        return await self.ask(script, sale_id, buyer, authorization, *more)

    async def read_blocks(self) -> None:
        """While PostgreSQL is down, the last list stands."""
        with contextlib.suppress(Problem):
            await self._thread.run(self._read_if_changed)
            self._unread.discard("blocks")

    async def compare_claims(self) -> None:
        with contextlib.suppress(Problem):
            found = await self._thread.run(note_and_compare_claims)
            for sale_id in found.keys() - self._under_another_claim.keys():
                logger.error("%s", found[sale_id])
            self._under_another_claim = found
            self._unread.discard("claims")

    def _read_if_changed(self) -> None:
        # IDs only grow, so this changes whenever the list does.
        version = Block.objects.aggregate(Count("pk"), Sum("pk"))
        if version != self._version:
            self._blocked = frozenset(Block.objects.values_list("buyer", flat=True))
            self._version = version


@functools.lru_cache(1024)
def _parse(requirement: str) -> Requirement:
    return msgspec.json.decode(requirement, type=Requirement)
