"""On these routes providers report payments, and a buyer opens, checks or closes a checkout.

The buyer's three wait for a payment provider. They are the gate's, since here that wait holds no
thread.
"""

import contextlib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from django.conf import settings
from msgspec import Meta

from inventory.common.errors import Code, Problem, invalid
from inventory.common.ids import MAX_ID
from inventory.common.order_log import log_step
from orders.documents import order_document
from orders.models import Checkout, Order
from seckill.api.serializers import OrderSerializer
from seckill.auth.tokens import verify_buyer
from seckill.features.checkouts import closing
from seckill.features.checkouts.opening import CheckoutLink, Terms, open_checkout
from seckill.features.checkouts.providers import BY_NAME, PROVIDERS, Clients
from seckill.features.checkouts.providers.base import Provider
from seckill.gate.payments import PREFIX, NotificationRoutes
from seckill.gate.routing import ORDER, EmptyRequest, Outcome, read_body, route
from seckill.gate.runtime import Runtime
from seckill.http.messages import Answer, Request, json_answer
from seckill.http.proxies import address_of

MAX_URL_LENGTH = 256  # Alipay takes no longer one.
MAX_UNDER_WAY, MAX_UNDER_WAY_FOR_ONE = 2000, 8
Device = Checkout.Device


class OpeningRequest(msgspec.Struct):
    component: ClassVar[str] = "CheckoutWish"
    provider: Annotated[str | None, Meta(description="Needed if there are several.")] = None
    device: Annotated[str | None, Meta(extra_json_schema={"enum": Device.values})] = None
    return_url: Annotated[str | None, Meta(extra_json_schema={"maxLength": MAX_URL_LENGTH})] = None


def _notification(provider: Provider) -> Any:
    @route(
        "POST", PREFIX + provider.name, provider.name, request=dict, responses={200: None}, auth=[]
    )
    def notify(self: "CheckoutRoutes", request: Request) -> Outcome:
        """The provider's own notification, answered as it expects. 404 until it is configured."""
        return self.notify(provider, partial(provider.read, self._clients[provider.name]), request)

    return notify


class CheckoutRoutes(NotificationRoutes):
    stripe, alipay, wechatpay = map(_notification, PROVIDERS)

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._django, self._clients, self._rate = runtime.django, Clients(), runtime.order_reads
        runtime.at_the_end.append(self._clients.close)
        self._thread = runtime.thread("checkouts")
        self._under_way: Counter[str] = Counter()

    @route(
        "POST",
        f"{ORDER}/checkout",
        "checkout",
        operation_id="orders_checkout_create",
        request=OpeningRequest,
        responses=CheckoutLink,
    )
    async def open(self, request: Request, order_id: int) -> Answer:
        """Open a checkout for an order that awaits payment. A repeat gets the same one."""
        buyer = verify_buyer(request.authorization)
        await self._rate.count(buyer)
        terms = _read_terms(request, await read_body(request, OpeningRequest), order_id, buyer)
        with self._place_for(buyer):
            link = await open_checkout(terms, self._thread, self._clients)
        log_step("checkout.opened", [order_id], [request.id])
        return json_answer(200, link)

    @route(
        "POST",
        f"{ORDER}/checkout/refresh",
        "refresh",
        operation_id="orders_checkout_refresh",
        responses=OrderSerializer,
    )
    async def refresh(self, request: Request, order_id: int) -> Answer:
        """Ask the provider now whether the order is paid. Call it when the buyer comes back."""
        buyer = verify_buyer(request.authorization)
        await self._rate.count(buyer)
        await read_body(request, EmptyRequest)
        if order_id > MAX_ID:
            raise Problem(Code.NOT_FOUND)
        own = Order.objects.filter(pk=order_id, buyer=buyer)
        take = partial(closing.take_for_asking, Checkout.objects.filter(order__in=own))
        with self._place_for(buyer):
            await closing.ask_now(take, self._thread, self._clients)
            order = await self._thread.run(own.select_related("sale").first)
        if order is None:
            raise Problem(Code.NOT_FOUND)
        return json_answer(200, order_document(order))

    @route("POST", f"{ORDER}/cancel")
    async def close_and_cancel(self, request: Request, order_id: int) -> Answer:
        """Django cancels the order, or says why it cannot, from what the providers have said."""
        if order_id <= MAX_ID and any(each.has_checkout for each in BY_NAME.values()):
            buyer = verify_buyer(request.authorization)
            await self._rate.count(buyer)
            await read_body(request, EmptyRequest)
            own = Order.objects.filter(pk=order_id, buyer=buyer)
            with self._place_for(buyer):
                take = partial(closing.begin_cancelling, own)
                await closing.ask_now(take, self._thread, self._clients)
        return await self._django.answer(request)

    @contextlib.contextmanager
    def _place_for(self, buyer: str) -> Iterator[None]:
        if self._under_way[buyer] >= MAX_UNDER_WAY_FOR_ONE:
            raise Problem(Code.RATE_LIMITED)
        if len(self._under_way) >= MAX_UNDER_WAY:
            raise Problem(Code.UNAVAILABLE)
        self._under_way[buyer] += 1
        try:
            yield
        finally:
            self._under_way[buyer] -= 1
            if not self._under_way[buyer]:
                del self._under_way[buyer]


def _read_terms(request: Request, sent: OpeningRequest, order_id: int, buyer: str) -> Terms:
    if order_id > MAX_ID:
        raise Problem(Code.NOT_FOUND)
    provider, device = _word(sent.provider), _word(sent.device)
    if device and device not in Device.values:
        raise invalid("device", f"Use one of {', '.join(Device.values)}.")
    seems = Device.MOBILE if b"Mobi" in request.headers.get(b"user-agent", b"") else Device.DESKTOP
    return_url = _return_url((sent.return_url or "").strip())
    address = address_of(request)[:45]
    return Terms(order_id, buyer, provider, device or seems, bool(device), address, return_url)


def _word(text: str | None) -> str:
    """Reads `WeChat Pay` and `wechat_pay` as `wechatpay`."""
    letters = unicodedata.normalize("NFKC", text or "").lower()
    return "".join(letter for letter in letters if letter not in " \t\n_-")


def _return_url(url: str) -> str:
    """A provider's page must not send buyers on to a stranger's site."""
    if not url:
        return f"{settings.SECKILL_PUBLIC_URL}/sales/{{sale}}/?order={{order_id}}"
    if len(url) > MAX_URL_LENGTH or not (url.isascii() and url.isprintable()) or " " in url:
        raise invalid("return_url", f"It must be a URL of at most {MAX_URL_LENGTH} characters.")
    own = urlsplit(settings.SECKILL_PUBLIC_URL or "")
    origins = {f"{own.scheme}://{own.netloc}".lower(), *settings.SECKILL_CORS_ORIGINS} - {"*"}
    if not any(f"{url}/".lower().startswith(f"{origin}/") for origin in origins):
        raise invalid("return_url", "Its origin must be Seckill's, or in SECKILL_CORS_ORIGINS.")
    return url


ROUTES = [CheckoutRoutes]
