"""On these routes a buyer joins a waiting room, looks at their place, and leaves.

Redis decides, and docs/entry.md has the rules.
"""

import math
from typing import Annotated, ClassVar, Literal
from urllib.parse import parse_qsl

import msgspec
from drf_spectacular.utils import OpenApiParameter
from msgspec import UNSET, Meta, UnsetType

from inventory.common.errors import invalid
from inventory.live.public_sale import PublicSale, draw_number
from inventory.models import EntryRule, sku_key
from seckill.auth.tokens import verify_buyer
from seckill.features.waiting_room.room import Place, WaitingRoom
from seckill.gate.routing import SALE, Name, as_text, read_body, route
from seckill.gate.runtime import Runtime
from seckill.gate.tickets import purchase_url
from seckill.http.messages import NO_STORE, Answer, Request, json_answer

_QUEUE = f"{SALE}/queue"
_PEEK = OpenApiParameter("peek", bool, description="Look without being given a turn.")
_LEFT = Answer(204, NO_STORE, b"", "left")


class WaitRequest(msgspec.Struct):
    sku: Name | UnsetType = UNSET


class ShownPlace(msgspec.Struct):
    component: ClassVar[str] = "Place"
    state: Literal["waiting", "admitted", "sold_out", "limit_reached"]
    position: int | None
    ahead: int | None
    estimated_wait_seconds: int | None
    poll_after_seconds: int
    paused: bool
    draw_open: bool
    draw_number: int | None
    sku: Annotated[str | None, Meta(description="The variant that the buyer waits for.")]
    others_left: Annotated[bool, Meta(description="That one is sold out, and others are not.")]
    missed_turn: bool
    purchase_url: str | UnsetType = UNSET
    turn_seconds_left: int | UnsetType = UNSET


class WaitingRoomRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._sale_with, self._ask = runtime.snapshots.sale_with, runtime.eligibility.ask
        self._room = WaitingRoom(runtime.batcher, runtime.pusher, runtime.trigger.fire)

    @route(
        "PUT", _QUEUE, "queue", operation_id="queue_join", request=WaitRequest, responses=ShownPlace
    )
    async def join(self, request: Request, sale_id: int) -> Answer:
        """Join the waiting room, once, or wait for another variant from the same place."""
        buyer = verify_buyer(request.authorization)
        sale = await self._sale_with(EntryRule.QUEUE, sale_id)
        sent = await read_body(request, WaitRequest)
        joining = draw_number(sale.seed, buyer), _naming(sale, sent)
        place = await self._ask(self._room.join, sale_id, buyer, request.authorization, *joining)
        return _answer(sale_id, sale, buyer, place)

    @route(
        "GET",
        _QUEUE,
        "queue",
        operation_id="queue_retrieve",
        parameters=[_PEEK],
        responses=ShownPlace,
    )
    async def look(self, request: Request, sale_id: int) -> Answer:
        """The buyer's place."""
        buyer = verify_buyer(request.authorization)
        sale = await self._sale_with(EntryRule.QUEUE, sale_id)
        is_peeking = _is_peeking(request.query)
        place = await self._ask(self._room.look, sale_id, buyer, request.authorization, is_peeking)
        return _answer(sale_id, sale, buyer, place)

    @route("DELETE", _QUEUE, "queue", operation_id="queue_leave", responses={204: None})
    async def leave(self, request: Request, sale_id: int) -> Answer:
        """Give up the place."""
        buyer = verify_buyer(request.authorization)
        await self._sale_with(EntryRule.QUEUE, sale_id)
        await self._room.leave(sale_id, buyer)
        return _LEFT


def _answer(sale_id: int, sale: PublicSale, buyer: str, place: Place) -> Answer:
    wait_s = math.ceil(place.wait_ms / 1000)
    skus = (str(shown["sku"]) for number, shown in sale.variants if number == place.variant)
    shown = ShownPlace(
        state=place.state,
        position=place.position or None,
        ahead=place.ahead if place.position else None,
        estimated_wait_seconds={"waiting": wait_s, "admitted": 0}.get(place.state),
        poll_after_seconds=place.poll_after_s,
        paused=place.paused,
        draw_open=place.draw_is_open,
        draw_number=draw_number(sale.seed, buyer) if place.was_drawn else None,
        sku=next(skus, None),
        others_left=place.others_left,
        missed_turn=place.missed_turn,
    )
    if place.state == "admitted":
        shown.purchase_url, shown.turn_seconds_left = purchase_url(sale_id, buyer), wait_s
    return json_answer(200, shown, place.state)


def _naming(sale: PublicSale, sent: WaitRequest) -> dict[str, int]:
    if sent.sku is UNSET:
        return {}
    wanted = sku_key(as_text(sent.sku))
    numbers = {sku_key(str(shown["sku"])): number for number, shown in sale.variants}
    if wanted and wanted not in numbers and list(numbers) != [""]:
        raise invalid("sku", "Give the SKU of one of this sale's variants.")
    return {"variant": numbers[wanted] if wanted and len(numbers) > 1 else False}


def _is_peeking(query: bytes) -> bool:
    word = dict(parse_qsl(query.decode(errors="replace"))).get("peek", "0").strip().lower()
    if word not in ("true", "false", "1", "0"):
        raise invalid("peek", "It must be true or false.")
    return word in ("true", "1")


ROUTES = [WaitingRoomRoutes]
