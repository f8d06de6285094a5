"""What a shop signs: its buyers' tokens and its payment callbacks."""

import json
import time
from datetime import UTC, datetime

import jwt
from standardwebhooks import Webhook


def buyer_token(secret: str, buyer: str, **claims: object) -> str:
    claims |= {"sub": buyer, "aud": "seckill", "exp": int(time.time()) + 7200}
    return jwt.encode(claims, secret)


def signed_callback(secret: str, document: object) -> tuple[str, dict[str, str]]:
    """A callback's body and headers."""
    body, now, message_id = json.dumps(document), datetime.now(UTC), f"msg_{time.time_ns()}"
    return body, {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }


def payment_for(order: dict) -> dict:
    facts = {"order_id": order["id"], "amount": order["amount"], "currency": order["currency"]}
    return {"type": "payment.succeeded", "data": {"payment_id": f"pay-{order['id']}", **facts}}
