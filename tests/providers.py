"""Points this process's gates at the providers' stand-ins, and does beat's part by hand."""

import contextlib
import json
import time
from datetime import timedelta
from unittest import mock

import stripe
from django.conf import settings as django_settings
from django.db.models import F
from django.utils import timezone
from standardwebhooks import Webhook

from config import environment
from inventory.common.keyring import private_rsa_key
from loadtests.stand_ins.alipay import AlipayStandIn
from loadtests.stand_ins.base import StandIn, as_json
from loadtests.stand_ins.stripe import WEBHOOK_SECRET, StripeStandIn
from loadtests.stand_ins.wechatpay import WeChatPayStandIn
from orders import jobs
from orders.models import Checkout, ClosingLease, Order
from seckill.features.checkouts import jobs as checkout_jobs
from seckill.features.checkouts.closer import Closer

STAND_INS = {each.name: each for each in (StripeStandIn, AlipayStandIn, WeChatPayStandIn)}
_PARSERS = {
    "PAY_API_KEY": private_rsa_key,
    "PUBLIC_KEY": environment.rsa_keys,
    "APIV3_KEY": environment.aes_keys,
    ("ALIPAY_APP_ID", "MCHID", "STRIPE_WEBHOOK_SECRET"): environment.items,
}


class ShopsHook(StandIn):
    """The shop's own checkout. It answers `closed`, unless a test has given it another answer."""

    def __init__(self):
        super().__init__()
        self.answers, self.questions = {}, []

    @property
    def settings(self):
        return {"SECKILL_PAYMENT_CLOSE_URL": f"{self.url}/close"}

    def api(self, call):
        signer = Webhook(django_settings.SECKILL_WEBHOOK_SECRET)
        self.questions.append(signer.verify(call.body, dict(call.headers)))
        return as_json(200, self.answers.get(self.questions[-1]["data"]["id"], {"state": "closed"}))


def configure(settings, stand_in, public_url):
    settings.SECKILL_PUBLIC_URL = str(public_url)
    if isinstance(stand_in, StripeStandIn):
        settings.SECKILL_STRIPE_TEST_MODE = True  # A process that starts with its key has this.
    for name, text in stand_in.settings.items():
        parse = next((parse for ends, parse in _PARSERS.items() if name.endswith(ends)), str)
        setattr(settings, name, parse(text))


def sweep_orders():
    """Beat's sweep, without its wait for the gates' reports."""
    for module, sweep in (
        (jobs, jobs.sweep_orders),
        (checkout_jobs, checkout_jobs.sweep_checkouts),
    ):
        with mock.patch.object(module, "expiry_horizon", timezone.now):
            sweep()


def ask_providers():
    """One turn of a beat that has just started, with every pause over."""
    Checkout.objects.exclude(ask_at=None).update(ask_at=timezone.now())
    ClosingLease.objects.all().delete()
    with contextlib.closing(Closer()) as closer:
        closer.run()


def let_time_pass(seconds, *stand_ins):
    """Every order, checkout and link becomes this much older."""
    passed = timedelta(seconds=seconds)
    times = ("expires_at", "created_at", "busy_until", "linked_at", "ask_at", "asked_at")
    Checkout.objects.update(**{name: F(name) - passed for name in times})
    Order.objects.update(pay_by=F("pay_by") - passed)
    for stand_in in stand_ins:
        for trade in stand_in.trades.values():
            trade.expires_at -= seconds
        if isinstance(stand_in, AlipayStandIn):
            stand_in.aged_s.update({each.name: seconds for each in Checkout.objects.all()})


def pass_deadlines():
    Order.objects.filter(status="pending_payment").update(pay_by=timezone.now())
    run_beat()


def run_beat():
    sweep_orders()
    ask_providers()
    sweep_orders()


def from_stripe(shop, event_type, found, *, secret=WEBHOOK_SECRET, age_s=0, **more):
    event = {"type": event_type, "created": int(time.time()), "livemode": True}
    body = json.dumps(event | {"data": {"object": found}} | more)
    signature = stripe.WebhookSignature.generate_signature_header(
        body, secret, int(time.time()) - age_s
    )
    headers = {"Stripe-Signature": signature}
    return shop.post("/api/v1/payments/stripe", content=body, headers=headers)


def intent(order, amount=990, **more):
    names = {"id": f"pi_{order['id']}", "metadata": {"order_id": order["id"]}}
    return names | {"amount": amount, "amount_received": amount, "currency": "cny"} | more


def session(order, **more):
    names = {"id": f"cs_{order['id']}", "payment_intent": f"pi_{order['id']}", "metadata": {}}
    money = {"amount_subtotal": 990, "amount_total": 990, "currency": "cny"}
    return names | money | {"client_reference_id": order["id"], "payment_status": "paid"} | more


def link(shop, order, **body):
    return shop.checkout(order["buyer"], order["id"], **body).raise_for_status().json()["url"]


def visited(shop, provider, order):
    url = link(shop, order)
    assert provider.visit(url)
    return url


def status(order):
    return Order.objects.get(pk=order["id"]).status


def cancel_as_buyer(shop, order):
    return shop.cancel(order["buyer"], order["id"])


def cancel_as_operator(shop, order):
    return shop.operate("POST", f"orders/{order['id']}/cancel", {"reason": "-"})
