"""The best design that needs only PostgreSQL: a row for each unit, taken with SKIP LOCKED.

No buyer waits for another's lock, so commits share their fsyncs. A purchase is one prepared
statement, from a bare ASGI application. It has no rate limit, opening hours, expiry or events.
"""

import base64
import hmac
import os
import time
from typing import Any

import asyncpg
import msgspec

CONNECTIONS = 8  # The benchmark shows no gain from more.
SCHEMA = """
    CREATE TABLE rival_unit (sale integer, number integer, PRIMARY KEY (sale, number));
    CREATE TABLE rival_order (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, sale integer NOT NULL,
        buyer text NOT NULL, key text NOT NULL, unit integer NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now(), UNIQUE (sale, buyer))"""
_BUY = """
    WITH taken AS (
        DELETE FROM rival_unit WHERE ctid = (
            SELECT ctid FROM rival_unit WHERE sale = $1 ORDER BY number
            LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING number)
    INSERT INTO rival_order (sale, buyer, key, unit) SELECT $1, $2, $3, number FROM taken
    RETURNING id"""
_EARLIER = "SELECT id FROM rival_order WHERE sale = $1 AND buyer = $2 AND key = $3"


class Application:
    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await self._start()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await send({"type": "lifespan.shutdown.complete"})
            return
        status, document = await self._buy(scope["path"], dict(scope["headers"]))
        body = msgspec.json.encode(document)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _start(self) -> None:
        async def keep_as_it_is(connection: Any) -> None:
            """asyncpg's own reset would be a second statement for each purchase."""

        self._secret = os.environ["SECKILL_JWT_SECRET"].encode()
        self._pool = await asyncpg.create_pool(
            os.environ["DATABASE_URL"],
            min_size=CONNECTIONS,
            max_size=CONNECTIONS,
            reset=keep_as_it_is,
        )

    async def _buy(self, path: str, headers: dict[bytes, bytes]) -> tuple[int, object]:
        signed, _, signature = headers[b"authorization"].removeprefix(b"Bearer ").rpartition(b".")
        due = base64.urlsafe_b64encode(hmac.digest(self._secret, signed, "sha256")).rstrip(b"=")
        fields = msgspec.json.decode(base64.urlsafe_b64decode(signed.partition(b".")[2] + b"=="))
        if not hmac.compare_digest(due, signature) or fields["exp"] < time.time():
            return 401, {}
        purchase = int(path.split("/")[4]), fields["sub"], headers[b"idempotency-key"].decode()
        try:
            order_id = await self._pool.fetchval(_BUY, *purchase)
        except asyncpg.UniqueViolationError:
            order_id = await self._pool.fetchval(_EARLIER, *purchase)
        return (202, {"order_id": str(order_id)}) if order_id else (409, {"code": "refused"})


application = Application()
