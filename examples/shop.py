"""A shop's whole side of a flash sale, in one file. docs/integration.md walks through it.

python examples/shop.py http://127.0.0.1:8000 SALE_ID WEBHOOK_PORT
"""

import json
import os
import queue
import sys
import threading
import time
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
from standardwebhooks import Webhook, WebhookVerificationError

events: queue.Queue[dict] = queue.Queue()


def sign_in(user_id: str) -> dict[str, str]:
    claims = {"sub": user_id, "aud": "seckill", "exp": int(time.time()) + 3600}
    return {"Authorization": f"Bearer {jwt.encode(claims, os.environ['SECKILL_JWT_SECRET'])}"}


def send(
    seckill: httpx.Client, method: str, path: str, headers: dict[str, str], body: str = ""
) -> httpx.Response:
    """After a 503 or no answer the outcome is unknown, so the very same request goes again."""
    for _ in range(30):
        try:
            response = seckill.request(method, path, headers=headers, content=body)
        except httpx.TransportError:
            time.sleep(1)
            continue
        if response.is_success:
            return response
        if "Retry-After" not in response.headers:
            sys.exit(f"Refused: {response.json()['code']}")
        time.sleep(int(response.headers["Retry-After"]))
    sys.exit("Seckill does not answer.")


def buy(seckill: httpx.Client, sale_id: str, buyer: dict[str, str]) -> dict:
    key = {"Idempotency-Key": str(uuid.uuid4())}
    accepted = send(seckill, "POST", f"/api/v1/sales/{sale_id}/purchases", buyer | key)
    result = accepted.json()
    while result["state"] == "queued":
        time.sleep(0.2)
        result = send(seckill, "GET", accepted.headers["Location"], buyer).json()
    if result["state"] == "failed":
        sys.exit(f"Failed: {result['code']}")
    return send(seckill, "GET", f"/api/v1/orders/{result['order_id']}", buyer).json()


def report_payment(seckill: httpx.Client, order: dict, payment_id: str) -> None:
    facts = {"order_id": order["id"], "amount": order["amount"], "currency": order["currency"]}
    body = json.dumps({"type": "payment.succeeded", "data": {"payment_id": payment_id, **facts}})
    now = datetime.now(UTC)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": payment_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(os.environ["SECKILL_PAYMENT_SECRET"]).sign(
            payment_id, now, body
        ),
    }
    send(seckill, "POST", "/api/v1/payments/callback", headers, body)


class WebhookHandler(BaseHTTPRequestHandler):
    seen: set[str] = set()  # Delivery is at least once. A real shop keeps these in its database.

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            event = Webhook(os.environ["SECKILL_WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        except WebhookVerificationError:
            self.send_error(401)
            return
        if self.headers["webhook-id"] not in self.seen:
            self.seen.add(self.headers["webhook-id"])
            events.put(event)
        self.send_response(204)
        self.end_headers()


def main(url: str, sale_id: str, webhook_port: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", int(webhook_port)), WebhookHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with httpx.Client(base_url=url) as seckill:
        order = buy(seckill, sale_id, sign_in(f"user-{uuid.uuid4().hex[:8]}"))
        print(f"Order {order['id']}: {order['amount']} {order['currency']}, by {order['pay_by']}")
        report_payment(seckill, order, f"pay-{uuid.uuid4()}")
    while True:
        event = events.get(timeout=30)
        if event["type"] == "order.paid" and event["data"]["id"] == order["id"]:
            print("Webhook: order.paid. Ship it.")
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
