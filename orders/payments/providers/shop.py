"""A shop can take the money itself, and report each payment by a callback.

Seckill opens no checkout at the shop, but with SECKILL_PAYMENT_CLOSE_URL it asks the shop to close
its own. The callback and that question are both signed as Standard Webhooks.
"""

import uuid

import msgspec
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from standardwebhooks import WebhookVerificationError

from inventory.common.errors import Code, Problem, invalid
from inventory.common.json_body import parse_json
from inventory.common.keyring import signers_of
from inventory.common.line import Line, NoAnswer
from orders.documents import order_document, payment_document
from orders.events.attempt import signed_headers
from orders.models import Checkout, Notice, Payment
from orders.payments import facts
from orders.payments.facts import SUCCEEDED, Callback, Refused, read_facts
from orders.payments.providers.base import Headers, Provider, Reply, State, Verdict, json_reply

KINDS = {f"payment.{kind}": kind for kind in facts.SENT_BY_SHOPS}


class Shop(Provider):
    name = ""
    label = _("The shop")
    settings = ("SECKILL_PAYMENT_SECRET",)
    answers_within_s = 5
    checkout_settings = ("SECKILL_PAYMENT_CLOSE_URL", "SECKILL_WEBHOOK_SECRET")
    calls_per_s, parallel = 200, 16

    def verify(self, headers: Headers, body: bytes) -> None:
        for signer in signers_of(settings.SECKILL_PAYMENT_SECRET):
            try:
                signer.verify(body, dict(headers), json_parse=False)
            except (WebhookVerificationError, ValueError) as error:
                reason = f"{error}."
            else:
                return
        raise Problem(Code.UNAUTHENTICATED, reason)

    async def read(self, line: Line, headers: Headers, body: bytes) -> list[Callback]:
        event = parse_json(body, headers.get("content-type", ""))
        event_type = event.get("type")
        if not (event_type and isinstance(event_type, str)):
            raise invalid("type", "This field is required.")
        kind = KINDS.get(event_type.strip().lower())
        if kind is None:
            return []
        callback = read_facts(kind, event.get("data"))
        return [callback._replace(may_be_rounded=type(event["data"].get("order_id")) is int)]

    def success(self, recorded: Payment | Notice | None) -> Reply:
        if isinstance(recorded, Payment):
            return json_reply(payment_document(recorded))
        return json_reply({"state": recorded.state if recorded else "ignored"})

    async def close(self, line: Line, checkout: Checkout) -> Verdict:
        question = {"type": "payment.close", "timestamp": timezone.now()}
        body = msgspec.json.encode(question | {"data": order_document(checkout.order)})
        # Each question has an ID of its own, or a shop that skips repeats would not answer it.
        headers = signed_headers(f"msg_{uuid.uuid4().hex}", body.decode())
        response = await line.send("POST", settings.SECKILL_PAYMENT_CLOSE_URL, headers, body)
        if response.status != 200:
            raise NoAnswer(f"HTTP {response.status}")
        answer = parse_json(response.body, "application/json")
        state = str(answer.get("state")).strip().lower()
        if state == State.CLOSED:
            return Verdict(State.CLOSED)
        if state != State.PAID:
            raise NoAnswer("Its answer's state is neither closed nor paid")
        try:
            return Verdict(State.PAID, [_payment_of(checkout, answer.get("payment"))])
        except Problem as problem:
            reason = f"The shop says that order {checkout.order_id} is paid, but: {problem}"
            return Verdict(None, [Refused(self.name, reason, response.body)], reason)


def _payment_of(checkout: Checkout, data: object) -> Callback:
    named = {"order_id": checkout.order_id} | data if isinstance(data, dict) else data
    callback = read_facts(SUCCEEDED, named)
    if callback.order_id != checkout.order_id:
        raise invalid("order_id", "It names another order. Send it as a string.")
    return callback
