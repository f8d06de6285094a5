"""A shop can report any payment itself, by a callback that is signed as a Standard Webhook."""

from django.conf import settings
from standardwebhooks import WebhookVerificationError

from inventory.common.errors import Code, Problem, invalid
from inventory.common.json_body import parse_json
from inventory.common.keyring import signers_of
from orders.documents import payment_document
from orders.models import Notice, Payment
from orders.payments.facts import FAILED, PROCESSING, REFUNDED, SUCCEEDED, Callback, read_facts
from orders.payments.providers.base import Headers, Provider, Reply, json_reply

KINDS = {f"payment.{kind}": kind for kind in (SUCCEEDED, FAILED, PROCESSING, REFUNDED)}


class Shop(Provider):
    name = ""
    settings = ("SECKILL_PAYMENT_SECRET",)
    answers_within_s = 5

    def verify(self, headers: Headers, body: bytes) -> None:
        for signer in signers_of(settings.SECKILL_PAYMENT_SECRET):
            try:
                signer.verify(body, dict(headers), json_parse=False)
            except (WebhookVerificationError, ValueError) as error:
                reason = f"{error}."
            else:
                return
        raise Problem(Code.UNAUTHENTICATED, reason)

    def read(self, headers: Headers, body: bytes) -> list[Callback]:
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
