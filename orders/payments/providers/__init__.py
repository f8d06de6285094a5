"""Each provider's class knows that provider's words, so the rest of Seckill needs to know none."""

from inventory.common.line import Line
from orders.payments.providers.alipay import Alipay
from orders.payments.providers.base import Provider
from orders.payments.providers.shop import Shop
from orders.payments.providers.stripe import Stripe
from orders.payments.providers.wechatpay import WeChatPay

SHOP = Shop()
# Each key is the last part of its provider's route.
PROVIDERS: dict[str, Provider] = {
    "callback": SHOP,
    "stripe": Stripe(),
    "alipay": Alipay(),
    "wechatpay": WeChatPay(),
}
BY_NAME = {provider.name: provider for provider in PROVIDERS.values()}


def checkout_providers(currency: str) -> list[Provider]:
    """List the providers at which a buyer can open a checkout in this currency."""
    able = (each for each in BY_NAME.values() if each.has_checkout and each.takes(currency))
    return [each for each in able if each is not SHOP]


class Lines(dict[str, Line]):
    """These are one event loop's lines, by their providers' names. Only beat's are paced."""

    def __init__(self, *, is_paced: bool = False) -> None:
        for name, provider in BY_NAME.items():
            pace = {"calls_per_s": provider.calls_per_s} if is_paced else {}
            self[name] = Line(connections=provider.parallel, **pace)

    async def close(self) -> None:
        for line in self.values():
            await line.close()
