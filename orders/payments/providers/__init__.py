"""Each provider verifies and reads one kind of notification, so the core needs to know none."""

from orders.payments.providers.alipay import Alipay
from orders.payments.providers.base import Provider
from orders.payments.providers.shop import Shop
from orders.payments.providers.stripe import Stripe
from orders.payments.providers.wechatpay import WeChatPay

# Each key is the last part of its provider's route.
PROVIDERS: dict[str, Provider] = {
    "callback": Shop(),
    "stripe": Stripe(),
    "alipay": Alipay(),
    "wechatpay": WeChatPay(),
}
