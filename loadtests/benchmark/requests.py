"""The requests of a crowd, as bytes. Each buyer has a real token, and each purchase its own key."""

import base64
import hmac
import re
import secrets
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from loadtests.signing import payment_for, signed_callback

BROWSER = {"Accept-Encoding": "gzip, br", "Accept-Language": "zh-CN,zh;q=0.9"}


def files_of(html: str) -> list[str]:
    return re.findall(r'"(/static/[^"]+)"', html)


def request(method: str, path: str, headers: Mapping[str, str], body: str = "") -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    length = f"Content-Length: {len(body)}\r\n" if body else ""
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{lines}{length}\r\n{body}".encode()


def as_buyer(token: str, path: str, method: str = "GET") -> bytes:
    return request(method, path, {"Authorization": f"Bearer {token}"})


def purchase(token: str, path: str, key: str, sku: str = "") -> bytes:
    headers = {
        "Authorization": f"Bearer {token}",
        "Idempotency-Key": key,
        "Content-Type": "application/json",
    }
    body = f'{{"quantity":1,"sku":"{sku}"}}' if sku else '{"quantity":1}'
    return request("POST", path, headers, body)


def purchases(
    tokens: Sequence[str], *sale_ids: int, skus: Sequence[str] = ("",), route: str = "purchases"
) -> Iterator[bytes]:
    run = secrets.token_hex(8)
    for number, (token, sale_id, sku) in enumerate(zip(tokens, cycle(sale_ids), cycle(skus))):
        yield purchase(token, f"/api/v1/sales/{sale_id}/{route}", f"{run}-{number:016d}", sku)


def callback(secret: str, order: dict[str, str]) -> bytes:
    body, headers = signed_callback(secret, payment_for(order))
    return request("POST", "/api/v1/payments/callback", headers, body)


def new_token(secret: str) -> str:
    """HS256, for a new buyer. PyJWT would take minutes over a million."""
    claims = f'{{"sub":"{uuid.uuid4()}","aud":"seckill","exp":{int(time.time()) + 86400}}}'
    signed = _encode(b'{"alg":"HS256","typ":"JWT"}') + b"." + _encode(claims.encode())
    return (signed + b"." + _encode(hmac.digest(secret.encode(), signed, "sha256"))).decode()


def _encode(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")
