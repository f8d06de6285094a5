"""Stripe's Checkout Sessions. Each request is checked against the types of Stripe's library."""

import functools
import json
import re
import sys
import time
import types
import typing
from typing import Any

import stripe
from stripe.params import checkout

from loadtests.stand_ins.base import Answer, Call, StandIn, Trade, as_json
from seckill.devstack.ports import LOOPBACK

API_KEY, WEBHOOK_SECRET = "sk_test_stand_in", "whsec_stand_in"
_SESSIONS = re.compile(r"/v1/checkout/sessions(?:/(\w+))?(/expire)?")
_STATUSES = {"open": "open", "closed": "expired", "paid": "complete", "processing": "complete"}


class StripeStandIn(StandIn):
    name = "stripe"

    def __init__(self, host: str = LOOPBACK) -> None:
        super().__init__(host)
        self.objects: dict[str, object] = {}  # Any other object that can be fetched, by its path.
        self.is_forbidden = False  # This is set for a restricted key that lacks the permission.
        self.first_answers: dict[str, tuple[bytes, Answer]] = {}

    @property
    def settings(self) -> dict[str, str]:
        return {
            "SECKILL_STRIPE_API_KEY": API_KEY,
            "SECKILL_STRIPE_API_URL": self.url,
            "SECKILL_STRIPE_WEBHOOK_SECRET": WEBHOOK_SECRET,
        }

    def api(self, call: Call) -> Answer:
        if call.headers["authorization"] != f"Bearer {API_KEY}":
            return _error(401, "Invalid API Key provided")
        if self.is_forbidden:
            named = f"'{API_KEY[:8]}***{API_KEY[-4:]}' on account 'acct_stand_in'"
            return _error(403, f"The provided key {named} does not have the required permissions.")
        key = call.headers["idempotency-key"]
        if key in self.first_answers:
            body, answer = self.first_answers[key]
            replayed = answer._replace(headers=answer.headers | {"Idempotent-Replayed": "true"})
            return replayed if body == call.body else _error(400, "The key had other parameters.")
        try:
            answer = self._run(call)
        except ValueError as error:
            return _error(400, str(error))  # Stripe keeps no answer to invalid parameters.
        if key:
            self.first_answers[key] = call.body, answer
        return answer

    def pay_later(self, url: str, method: str = "sepa_debit") -> bool:
        """Completes a session with no money yet, and says whether the session offered that way.

        The account has every such way turned on, vouchers included.
        """
        with self.lock:
            trade = self.visit(url)
            if trade is None or trade.state != "open":
                return False
            if method in trade.terms.get("excluded_payment_method_types", {}).values():
                return False
            trade.status, trade.paid_at = "processing", time.time()
        self.notify(trade)
        return True

    def hear_from_the_bank(self, trade: Trade, *, is_paid: bool) -> None:
        trade.status, trade.terms["was_debited"] = "paid" if is_paid else "failed", True
        self.notify(trade)

    def notification(self, trade: Trade) -> tuple[str, dict[str, str]]:
        later = "async_payment_succeeded" if trade.status == "paid" else "async_payment_failed"
        what = later if trade.terms.get("was_debited") else "completed"
        return _event(f"checkout.session.{what}", self.session(trade))

    def refund_notifications(self, trade: Trade, name: str) -> list[tuple[str, dict[str, str]]]:
        """Stripe tells of each refund twice: on its own, and in its charge's total."""
        refund = {"amount": trade.refunds[name], "status": "succeeded", "created": int(time.time())}
        charge = {"amount": trade.minor_units, "amount_refunded": sum(trade.refunds.values())}
        return [
            _event("refund.created", _about(trade, name) | refund),
            _event("charge.refunded", _about(trade, f"ch_{trade.name}") | charge),
        ]

    def fail_refund(self, trade: Trade) -> list[tuple[str, dict[str, str]]]:
        """The buyer's bank sends the latest refund back."""
        name, minor_units = trade.refunds.popitem()
        trade.refunds[name] = 0
        refund = _about(trade, name) | {"amount": minor_units, "status": "failed"}
        return [_event("refund.failed", refund)]

    def dispute(self, trade: Trade, *, is_lost: bool) -> list[tuple[str, dict[str, str]]]:
        """The buyer disputes all that was not refunded, and their bank decides."""
        rest = trade.minor_units - sum(trade.refunds.values())
        trade.lost = rest if is_lost else 0
        dispute = _about(trade, f"dp_{trade.name}") | {"amount": rest}
        return [
            _event("charge.dispute.created", dispute | {"status": "needs_response"}),
            _event("charge.dispute.closed", dispute | {"status": "lost" if is_lost else "won"}),
        ]

    def session(self, trade: Trade, *, expands_intent: bool = False) -> dict[str, Any]:
        discount = trade.terms.get("discount", 0)  # A test types the promotion code in this way.
        total, intent = trade.minor_units - discount, None
        if trade.status in ("paid", "processing", "failed") and total:
            status = {"paid": "succeeded", "failed": "requires_payment_method"}
            whole = {"id": f"pi_{trade.name}", "object": "payment_intent"}
            whole |= {"status": status.get(trade.status, "processing")}
            intent = whole | {"created": int(trade.paid_at)} if expands_intent else whole["id"]
        was_paid = "paid" if total else "no_payment_required"
        session = {
            "id": trade.name,
            "object": "checkout.session",
            "status": _STATUSES.get(trade.state, "complete"),
            "url": f"{self.url}/pay/{trade.name}" if trade.state == "open" else None,
            "expires_at": int(trade.expires_at),
            "client_reference_id": trade.terms.get("client_reference_id"),
            "metadata": trade.terms.get("metadata", {}),
            "currency": trade.terms["line_items"]["0"]["price_data"]["currency"],
            "amount_subtotal": trade.minor_units,
            "amount_total": total,
            "total_details": {"amount_discount": discount, "amount_shipping": 0, "amount_tax": 0},
            "payment_status": was_paid if trade.state == "paid" else "unpaid",
            "payment_intent": intent,
        }
        assert session.keys() <= stripe.checkout.Session.__annotations__.keys()
        return session

    def _run(self, call: Call) -> Answer:
        route, sent = _SESSIONS.fullmatch(call.path), _nested(call.form)
        if call.path in self.objects:
            return as_json(200, self.objects[call.path])
        if route and not route[1]:
            return as_json(200, self.session(self._create(sent)))
        if not (route and (trade := self.trades.get(route[1]))):
            return _error(404, "No such object")
        if not route[2]:
            check(sent, checkout.SessionRetrieveParams)
            expands = "payment_intent" in sent.get("expand", {}).values()
            return as_json(200, self.session(trade, expands_intent=expands))
        check(sent, checkout.SessionExpireParams)
        if trade.state != "open":
            return _error(400, "Only Checkout Sessions with a status of open can be expired.")
        trade.status = "closed"
        return as_json(200, self.session(trade))

    def _create(self, sent: dict[str, Any]) -> Trade:
        check(sent, checkout.SessionCreateParams)
        if not 30 * 60 <= int(sent["expires_at"]) - time.time() <= 24 * 3600:
            raise ValueError("expires_at must be from 30 minutes to 24 hours from now.")
        items = sent["line_items"].values()
        total = sum(
            int(item["price_data"]["unit_amount"]) * int(item["quantity"]) for item in items
        )
        if total < 50:
            raise ValueError("The total amount due must add up to at least 50 cents.")
        name, back = f"cs_test_{len(self.trades) + 1}", sent["success_url"]
        endpoint = (
            "/".join(back.split("/")[:3]) + "/api/v1/payments/stripe"
        )  # The dashboard has it.
        facts = sent["client_reference_id"], total, int(sent["expires_at"]), back, endpoint, sent
        self.trades[name] = Trade(name, *facts)
        return self.trades[name]


def _event(event_type: str, content: dict[str, Any]) -> tuple[str, dict[str, str]]:
    event = {"type": event_type, "created": int(time.time()), "livemode": False}
    body = json.dumps(event | {"data": {"object": content}})
    signature = stripe.WebhookSignature.generate_signature_header(body, WEBHOOK_SECRET)
    return body, {"Stripe-Signature": signature}


def _about(trade: Trade, name: str) -> dict[str, Any]:
    currency = trade.terms["line_items"]["0"]["price_data"]["currency"]
    return {"id": name, "payment_intent": f"pi_{trade.name}", "currency": currency}


def check(sent: Any, wanted: Any, path: str = "") -> None:
    """Raises ValueError unless the values of a form fit one of the library's parameter types."""
    arguments, origin = typing.get_args(wanted), typing.get_origin(wanted)
    if hasattr(wanted, "__required_keys__"):
        fields = _fields_of(wanted)
        if wrong := (sent.keys() - fields.keys()) | (wanted.__required_keys__ - sent.keys()):
            raise ValueError(f"Unknown or missing parameters: {path} {sorted(wrong)}")
        for name, value in sent.items():
            check(value, fields[name], f"{path}[{name}]")
    elif origin in (list, dict):
        for value in sent.values():
            check(value, arguments[-1], path)
    elif origin is typing.Literal:
        if sent not in arguments:
            raise ValueError(f"Invalid {path}: {sent}")
    elif arguments:  # A union's first member is the documented form.
        check(sent, arguments[0], path)
    elif not re.fullmatch({int: r"\d+", bool: "true|false"}.get(wanted, "(?s).+"), sent):
        raise ValueError(f"Invalid {path}: {sent}")


@functools.cache
def _fields_of(parameters: Any) -> dict[str, Any]:
    """Leaves out the library's own options, such as the key, which are not sent as parameters."""
    own = parameters.__annotations__.keys() - stripe.RequestOptions.__annotations__.keys()
    hints = types.SimpleNamespace(
        __annotations__={name: parameters.__annotations__[name] for name in own}
    )
    return typing.get_type_hints(hints, vars(sys.modules[parameters.__module__]))


def _nested(form: dict[str, str]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in form.items():
        *path, last = re.findall(r"\w+", name)
        place = nested
        for part in path:
            place = place.setdefault(part, {})
        place[last] = value
    return nested


def _error(status: int, message: str) -> Answer:
    return as_json(status, {"error": {"type": "invalid_request_error", "message": message}})
