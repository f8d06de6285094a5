"""An identity provider's keys. They are fetched at a fixed pace, which no token can change."""

import asyncio
import logging
from typing import Any, NamedTuple

import httpx
import jwt
import msgspec

logger = logging.getLogger(__name__)

EVERY_S = 9
DEADLINE_S = 5  # With EVERY_S, a new key works within 15 s.
MAX_BYTES = 2**20
_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")


class ProviderKey(NamedTuple):
    kid: str | None
    key: Any
    algorithms: tuple[str, ...]


_fetched: dict[str, list[ProviderKey]] = {}  # By URL. Django's threads read it too.


def known_keys(url: str) -> list[ProviderKey] | None:
    """None until the provider has answered once."""
    return _fetched.get(url)


async def follow_keys(url: str, has_tried: asyncio.Event) -> None:
    """While the provider is down, or answers nonsense, the last keys stand."""
    last_error, last_body = "", None
    client = await asyncio.to_thread(httpx.AsyncClient, follow_redirects=True, timeout=None)
    async with client:
        while True:
            try:
                async with asyncio.timeout(DEADLINE_S):
                    body = await _fetch(client, url)
                if body != last_body:  # New keys make every token be verified again.
                    _fetched[url], last_body = _keys_in(body), body
                last_error = ""
            except (httpx.HTTPError, TimeoutError, ValueError) as error:
                if type(error).__name__ != last_error:
                    logger.error("No keys came from SECKILL_JWKS_URL: %r", error)
                last_error = type(error).__name__
            has_tried.set()
            await asyncio.sleep(EVERY_S)


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


async def _fetch(client: httpx.AsyncClient, url: str) -> bytearray:
    body = bytearray()
    async with client.stream("GET", url) as response:
        async for piece in response.raise_for_status().aiter_bytes():
            body += piece
            if len(body) > MAX_BYTES:
                raise ValueError("The answer is larger than 1 MiB.")
    return body


def _keys_in(body: bytearray) -> list[ProviderKey]:
    keys = list(filter(None, map(_usable, msgspec.json.decode(body, type=_KeySet).keys)))
    if not keys:
        raise ValueError("The answer has no public key for signatures.")
    return keys


def _usable(jwk: dict[str, Any]) -> ProviderKey | None:
    """Anyone could sign with a symmetric key that is published."""
    if jwk.get("kty") == "oct" or jwk.get("use", "sig") != "sig" or "d" in jwk:
        return None
    try:
        parsed = jwt.PyJWK(jwk)
    except (jwt.PyJWTError, ValueError, TypeError, NotImplementedError):
        return None
    is_any_rsa = jwk["kty"] == "RSA" and "alg" not in jwk
    algorithms = _RSA_ALGORITHMS if is_any_rsa else (parsed.algorithm_name,)
    return ProviderKey(parsed.key_id, parsed.key, algorithms)
