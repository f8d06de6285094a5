"""Tokens that PyJWT has accepted. That is slow, and a buyer sends the same one many times."""

import hashlib
import time
from typing import Any

GENERATION = 50_000  # Two are kept, at about 200 bytes a token.
Keys = tuple[Any, Any]  # The settings' and the provider's. Each is a new list when it changes.


class VerifiedTokens:
    """Django's threads use it too. Each step is one operation on a dict."""

    def __init__(self) -> None:
        self._recent: dict[bytes, tuple[str, int, Keys]] = {}
        self._older: dict[bytes, tuple[str, int, Keys]] = {}

    def buyer(self, token: bytes, keys: Keys) -> str | None:
        """None unless it was verified under these very keys, and has not expired."""
        digest = hashlib.sha256(token).digest()
        found = self._recent.get(digest) or self._older.get(digest)
        if found is None:
            return None
        buyer, expires, (own, providers) = found
        return buyer if own is keys[0] and providers is keys[1] and time.time() < expires else None

    def add(self, token: bytes, keys: Keys, buyer: str, expires: int) -> None:
        if len(self._recent) >= GENERATION:
            self._older, self._recent = self._recent, {}
        self._recent[hashlib.sha256(token).digest()] = buyer, expires, keys
