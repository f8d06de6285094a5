"""On these routes a buyer enters a raffle or a waiting list, and reads or withdraws entries.

All who ask while one statement runs share the next. An entry is committed before its 200.
"""

from functools import partial

from django.conf import settings
from drf_spectacular.utils import OpenApiParameter

from inventory.common.batches import Batches
from inventory.common.errors import Code, Problem
from inventory.idempotency import fingerprint, parse_key
from inventory.models import EntryRule
from orders.models import Entry
from seckill.auth.tokens import fields_of, verify_buyer
from seckill.features.raffles.contact import contact_of
from seckill.features.raffles.entering import EntryOrRefusal, EntryRequest, change_entries
from seckill.features.raffles.listing import list_own_entries
from seckill.features.raffles.reading import entry_document, find_own_entries
from seckill.features.raffles.urls import EntrySerializer
from seckill.gate.orders import PAGE_SIZE, highest_before, next_link, parse_ids
from seckill.gate.purchases import Choice
from seckill.gate.routing import SALE, read_body, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import NO_STORE, Answer, Request, json_answer
from seckill.middleware.idempotency import count_new_key

_ENTRY = f"{SALE}/entry"
_WITHDRAWN = Answer(204, NO_STORE, b"", "withdrawn")


class OwnEntryRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._snapshots = runtime.snapshots
        self._require_fitting_token = runtime.eligibility.require_fitting_token
        self._reads = runtime.order_reads
        self._writes = runtime.crowd_limit("entries", settings.SECKILL_PURCHASE_RATE)
        self._find = Batches(runtime.reading, find_own_entries).ask
        self._list = Batches(runtime.reading, partial(list_own_entries, size=PAGE_SIZE)).ask
        self._counting = runtime.thread("keys")
        self._change = Batches(runtime.thread("entries"), change_entries).ask

    @route(
        "GET",
        "/api/v1/entries",
        "entries",
        operation_id="entries_list",
        parameters=[OpenApiParameter("cursor", str)],
        responses={200: {"$ref": "#/components/schemas/PaginatedEntryList"}},
    )
    async def list(self, request: Request) -> Answer:
        """The buyer's last entry in each sale, unless it was withdrawn. The newest come first."""
        buyer = verify_buyer(request.authorization)
        await self._reads.count(buyer)
        (before,) = parse_ids(request.query, ("cursor",))
        entries, cursor = await self._list((buyer, highest_before(before)))
        link = next_link(request, cursor) if cursor else None
        return json_answer(200, {"results": list(map(entry_document, entries)), "next": link})

    @route("GET", _ENTRY, "entry", operation_id="entry_retrieve", responses=EntrySerializer)
    async def show(self, request: Request, sale_id: int) -> Answer:
        """The buyer's entry."""
        buyer = verify_buyer(request.authorization)
        await self._reads.count(buyer)
        return _answer(await self._find((sale_id, buyer)))

    @route(
        "PUT",
        _ENTRY,
        "entry",
        operation_id="entry_update",
        request=Choice,
        responses=EntrySerializer,
    )
    async def enter(self, request: Request, sale_id: int) -> Answer:
        """Enter the raffle or the waiting list, or change the entry. A repeat changes nothing."""
        buyer = verify_buyer(request.authorization)
        await self._writes.count(buyer)
        self._require_fitting_token(sale_id, buyer)
        wanted = (await read_body(request, Choice)).wanted()
        snapshot = await self._snapshots.get(sale_id)
        if snapshot.sale.entry != EntryRule.RAFFLE and any(snapshot.remaining.values()):
            # A buyer who was just told "sold out" must not be sent back by an older figure.
            snapshot = await self._snapshots.read(sale_id)
        fields = partial(fields_of, request.authorization)
        key = await self._key_of(request, sale_id, buyer)
        entering = EntryRequest(
            sale_id, buyer, wanted, fields, snapshot.remaining, key, contact_of(request)
        )
        return _answer(await self._change(entering))

    @route("DELETE", _ENTRY, "entry", operation_id="entry_withdraw", responses={204: None})
    async def withdraw(self, request: Request, sale_id: int) -> Answer:
        """Withdraw the entry."""
        buyer = verify_buyer(request.authorization)
        await self._writes.count(buyer)
        # One who has no entry gets their answer without taking the sale's lock.
        if await self._find((sale_id, buyer)):
            key = await self._key_of(request, sale_id, buyer)
            if refusal := await self._change(EntryRequest(sale_id, buyer, None, dict, {}, key)):
                return _answer(refusal)
        return _WITHDRAWN

    async def _key_of(self, request: Request, sale_id: int, buyer: str) -> str:
        if (header := request.headers.get(b"idempotency-key")) is None:
            return ""
        key = fingerprint("entry", sale_id, buyer, parse_key(header))
        await self._counting.run(partial(count_new_key, f"buyer:{buyer}"))
        return key


def _answer(outcome: EntryOrRefusal) -> Answer:
    if isinstance(outcome, Problem):
        raise outcome
    if outcome is None or outcome.state == Entry.State.WITHDRAWN:
        raise Problem(Code.NOT_FOUND, "You have no entry in this sale.")
    return json_answer(200, entry_document(outcome), outcome.state)


ROUTES = [OwnEntryRoutes]
