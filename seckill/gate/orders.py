"""On these routes a buyer reads their own orders.

Every open sale page asks, so they are the gate's. All who ask while one query runs share the next.
"""

import functools
from typing import Any
from urllib.parse import parse_qsl, urlencode

from drf_spectacular.utils import OpenApiParameter

from inventory.common.batches import Batches
from inventory.common.errors import Code, Problem, invalid
from inventory.common.ids import MAX_ID, parse_id
from orders.documents import order_document
from orders.lookups import Lookup, find_own_orders
from seckill.api.pagination import NewestFirst
from seckill.api.serializers import OrderSerializer
from seckill.auth.tokens import verify_buyer
from seckill.gate.routing import ORDER, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Answer, Request, json_answer
from seckill.http.proxies import scheme_of

PAGE_SIZE = NewestFirst.page_size
FILTERS = ("sale", "cursor")
_NONE = json_answer(200, {"results": [], "next": None})


class OrderRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._rate = runtime.order_reads
        find = functools.partial(find_own_orders, limit=PAGE_SIZE + 1)
        self._find = Batches(runtime.reading, find).ask

    @route(
        "GET",
        "/api/v1/orders",
        "orders",
        operation_id="orders_list",
        parameters=[OpenApiParameter("sale", int), OpenApiParameter("cursor", str)],
        responses={200: {"$ref": "#/components/schemas/PaginatedOrderList"}},
    )
    async def list(self, request: Request) -> Answer:
        buyer = verify_buyer(request.authorization)
        await self._rate.count(buyer)
        sale_id, cursor = _read_filters(request.query)
        orders = await self._find(Lookup(buyer, sale_id, 0, highest_before(cursor)))
        if not orders:
            return _NONE
        page = orders[:PAGE_SIZE]
        link = next_link(request, page[-1].id, sale=sale_id) if len(orders) > PAGE_SIZE else None
        return json_answer(200, {"results": list(map(order_document, page)), "next": link})

    @route("GET", ORDER, "order", operation_id="orders_retrieve", responses=OrderSerializer)
    async def show(self, request: Request, order_id: int) -> Answer:
        buyer = verify_buyer(request.authorization)
        await self._rate.count(buyer)
        orders = order_id <= MAX_ID and await self._find(Lookup(buyer, None, order_id, order_id))
        if not orders:
            raise Problem(Code.NOT_FOUND)
        return json_answer(200, order_document(orders[0]))


def _read_filters(query: bytes) -> tuple[int | None, int | None]:
    return (_remembered_filters if len(query) < 100 else parse_ids)(query, FILTERS)


def parse_ids(query: bytes, names: tuple[str, ...]) -> Any:
    sent = dict(parse_qsl(query.decode(errors="replace")))
    texts = {name: sent.get(name, "").strip() for name in names}
    for name, text in texts.items():
        if text and parse_id(text) is None:
            raise invalid(name, "This is not an ID.")
    return tuple(map(parse_id, texts.values()))


_remembered_filters = functools.lru_cache(1024)(parse_ids)


def highest_before(cursor: int | None) -> int:
    return MAX_ID if cursor is None else cursor - 1


def next_link(request: Request, cursor: int, *, sale: int | None = None) -> str:
    host = request.headers.get(b"host", b"localhost").decode("latin-1")
    query = urlencode({"cursor": cursor} | ({} if sale is None else {"sale": sale}))
    return f"{scheme_of(request)}://{host}{request.path}?{query}"
