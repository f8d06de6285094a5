"""Who reports payments. Each adapter verifies one kind of notification, and reads it."""

from seckill.providers.alipay import Alipay
from seckill.providers.base import Provider
from seckill.providers.shop import Shop
from seckill.providers.stripe import Stripe
from seckill.providers.wechatpay import WeChatPay

# By the last part of their routes.
PROVIDERS: dict[str, Provider] = {
    "callback": Shop(),
    "stripe": Stripe(),
    "alipay": Alipay(),
    "wechatpay": WeChatPay(),
}
