"""Fetches the public keys of the shop's identity provider.

The keys are fetched at a fixed pace, never because a token names an unknown one. So no caller can
make Seckill flood the provider, or wait for it.
"""

import asyncio
from typing import Any, NamedTuple

import aiohttp
import jwt
import msgspec

from inventory.common.outgoing import new_session, proxy_for
from inventory.common.supervision import report_failure

JOB = "sign-in keys"
EVERY_S = 9
DEADLINE_S = 5  # With this deadline and EVERY_S, a new key works within 15 s.
MAX_BYTES = 2**20
_PROVIDERS_FAULTS = (aiohttp.ClientError, TimeoutError, ValueError, RecursionError)
_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")


class ProviderKey(NamedTuple):
    kid: str | None
    key: Any
    algorithms: tuple[str, ...]


_fetched: dict[str, list[ProviderKey]] = {}  # Django's threads also read these keys, by URL.


def known_keys(url: str) -> list[ProviderKey] | None:
    """Returns the provider's keys, or None until it has answered once."""
    return _fetched.get(url)


class KeyFetcher:
    """Keeps the last good keys while the provider is down or answers nonsense."""

    def __init__(self, url: str) -> None:
        self.has_tried = asyncio.Event()
        self._url = url
        self._last_body: bytearray | None = None

    async def fetch(self) -> None:
        try:
            async with asyncio.timeout(DEADLINE_S):
                body = await _fetch(self._url)
            if body != self._last_body:  # New keys make every token be verified again.
                _fetched[self._url], self._last_body = _keys_in(body), body
        except _PROVIDERS_FAULTS as error:
            cause = ConnectionError(
                f"No keys came from SECKILL_JWKS_URL: {type(error).__name__}: {error}"
            )
            await asyncio.to_thread(report_failure, JOB, cause)
        finally:
            self.has_tried.set()


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


async def _fetch(url: str) -> bytearray:
    body = bytearray()
    async with (
        new_session(connections=1, decompress=True) as session,
        session.get(url, proxy=proxy_for(url), raise_for_status=True) as response,
    ):
        async for piece in response.content.iter_any():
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
    """Accepts only a public signing key, since anyone could sign with a published secret."""
    if jwk.get("kty") == "oct" or jwk.get("use", "sig") != "sig" or "d" in jwk:
        return None
    try:
        parsed = jwt.PyJWK(jwk)
    except (jwt.PyJWTError, ValueError, TypeError, NotImplementedError):
        return None
    is_any_rsa = jwk["kty"] == "RSA" and "alg" not in jwk
    algorithms = _RSA_ALGORITHMS if is_any_rsa else (parsed.algorithm_name,)
    return ProviderKey(parsed.key_id, parsed.key, algorithms)
