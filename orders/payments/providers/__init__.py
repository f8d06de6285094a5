"""Who reports payments. Each adapter verifies one kind of notification, and reads it."""

from orders.payments.providers.alipay import Alipay
from orders.payments.providers.base import Provider
from orders.payments.providers.shop import Shop
from orders.payments.providers.stripe import Stripe
from orders.payments.providers.wechatpay import WeChatPay

# By the last part of their routes.
PROVIDERS: dict[str, Provider] = {
    "callback": Shop(),
    "stripe": Stripe(),
    "alipay": Alipay(),
    "wechatpay": WeChatPay(),
}
