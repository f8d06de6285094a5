"""On these routes a buyer opens a checkout, or has it closed so that their order can be cancelled.

Both wait for a payment provider. They are the gate's, since here that wait holds no thread.
"""

import contextlib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

from django.conf import settings

from inventory.common.errors import Code, Problem, invalid
from inventory.common.ids import MAX_ID
from inventory.common.slips import slips
from inventory.common.stories import tell
from orders.models import Checkout, Order
from orders.payments.checkouts import closing
from orders.payments.checkouts.opening import Wish, open_checkout
from orders.payments.providers import BY_NAME
from seckill.auth.tokens import verify_buyer
from seckill.gate.runtime import Runtime
from seckill.http.bridge import DjangoBridge
from seckill.http.ignored import Takes
from seckill.http.messages import Answer, Request, json_answer
from seckill.http.proxies import address_of

FIELDS = ("provider", "device", "return_url")
TAKES = Takes(fields=FIELDS)
MAX_URL_LENGTH = 256  # Alipay takes no longer one.
MAX_UNDER_WAY, MAX_UNDER_WAY_FOR_ONE = 2000, 8
Device = Checkout.Device


class CheckoutRoutes:
    def __init__(self, runtime: Runtime, django: DjangoBridge) -> None:
        self._django, self._lines, self._rate = django, runtime.lines, runtime.order_reads
        self._thread = runtime.thread("checkouts")
        self._under_way: Counter[str] = Counter()

    async def open(self, request: Request, order_id: int) -> Answer:
        buyer = verify_buyer(request.authorization)
        await self._rate.count(buyer)
        wish = _read_wish(request, await request.json(), order_id, buyer)
        with self._place_for(buyer):
            link = await open_checkout(wish, self._thread, self._lines)
        tell("checkout.opened", [order_id], [request.id])
        return json_answer(200, link)

    async def close_and_cancel(self, request: Request, order_id: int) -> Answer:
        """Django cancels the order, or says why it cannot, from what the providers have said."""
        if order_id <= MAX_ID and any(each.has_checkout for each in BY_NAME.values()):
            buyer = verify_buyer(request.authorization)
            await self._rate.count(buyer)
            own = Order.objects.filter(pk=order_id, buyer=buyer)
            with self._place_for(buyer):
                checkouts = await self._thread.run(partial(closing.begin_cancelling, own))
                verdicts = await closing.ask_all(self._lines, checkouts)
                await self._thread.run(partial(closing.save_all, checkouts, verdicts))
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


def _read_wish(request: Request, sent: dict, order_id: int, buyer: str) -> Wish:
    if order_id > MAX_ID:
        raise Problem(Code.NOT_FOUND)
    for name, (message,) in slips(sent, FIELDS).items():
        raise invalid(name, message)
    for name in FIELDS:
        if not isinstance(sent.get(name), str | None):
            raise invalid(name, "It must be text.")
    provider, device = _word(sent.get("provider")), _word(sent.get("device"))
    if device and device not in Device.values:
        raise invalid("device", f"Use one of {', '.join(Device.values)}.")
    seems = Device.MOBILE if b"Mobi" in request.headers.get(b"user-agent", b"") else Device.DESKTOP
    return_url = _return_url((sent.get("return_url") or "").strip())
    address = address_of(request)[:45]
    return Wish(order_id, buyer, provider, device or seems, bool(device), address, return_url)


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
