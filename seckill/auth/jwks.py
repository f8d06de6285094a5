"""Fetches the public keys of the shop's identity provider.

While they stay the same, they are fetched ever more rarely. A token that none of them verifies has
them fetched sooner, but never more often than SOONEST_S, so no caller can flood the provider. No
request waits for the provider.
"""

import asyncio
import math
import time
from typing import Any, NamedTuple

import aiohttp
import jwt
import msgspec

from inventory.common.outgoing import new_session, proxy_for
from inventory.common.supervision import report_failure

JOB = "sign-in keys"
TICK_S = 0.25
SOONEST_S, RAREST_S = 9, 120
DEADLINE_S = 5  # With this deadline and SOONEST_S, a new key works within 15 s.
MAX_BYTES = 2**20
_PROVIDERS_FAULTS = (aiohttp.ClientError, TimeoutError, ValueError, RecursionError)
_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")


class ProviderKey(NamedTuple):
    kid: str | None
    key: Any
    algorithms: tuple[str, ...]


_fetched: dict[str, list[ProviderKey]] = {}  # Django's threads also read these keys, by URL.
_fetched_at: dict[str, float] = {}
_doubted: set[str] = set()


def known_keys(url: str) -> list[ProviderKey] | None:
    """Returns the provider's keys, or None until it has answered once."""
    return _fetched.get(url)


def doubt_keys(url: str) -> bool:
    """Notes that no key has verified a token. Returns whether that may be because they are old."""
    _doubted.add(url)
    return time.monotonic() > _fetched_at.get(url, -math.inf) + SOONEST_S


class KeyFetcher:
    """Keeps the last good keys while the provider is down or answers nonsense."""

    def __init__(self, url: str) -> None:
        self.has_tried = asyncio.Event()
        self._url = url
        self._last_body: bytearray | None = None
        self._tried_at, self._pause_s, self._has_failed = -math.inf, float(SOONEST_S), False

    async def fetch_if_due(self) -> None:
        is_hurried = self._url in _doubted and not self._has_failed
        if time.monotonic() >= self._tried_at + (SOONEST_S if is_hurried else self._pause_s):
            await self._fetch()

    async def _fetch(self) -> None:
        started_at = time.monotonic()
        _doubted.discard(self._url)
        try:
            body = await _download(self._url)
            if is_news := body != self._last_body:  # New keys make every token be verified again.
                _fetched[self._url], self._last_body = _keys_in(body), body
            _fetched_at[self._url], has_failed = started_at, False
        except _PROVIDERS_FAULTS as error:
            cause = ConnectionError(
                f"No keys came from SECKILL_JWKS_URL: {type(error).__name__}: {error}"
            )
            await asyncio.to_thread(report_failure, JOB, cause)
            has_failed, is_news = True, False
        finally:
            self.has_tried.set()
        is_as_before = has_failed == self._has_failed and not is_news
        self._pause_s = min(2 * self._pause_s, RAREST_S) if is_as_before else SOONEST_S
        self._tried_at, self._has_failed = started_at, has_failed


async def fault_of_provider(url: str) -> str:
    """Fetches the keys once, and keeps nothing. Returns what went wrong, or an empty text."""
    try:
        _keys_in(await _download(url))
    except _PROVIDERS_FAULTS as error:
        return f"{type(error).__name__}: {error}"
    return ""


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


async def _download(url: str) -> bytearray:
    body = bytearray()
    async with (
        asyncio.timeout(DEADLINE_S),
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
