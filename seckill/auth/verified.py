"""Remembers accepted tokens, because PyJWT is slow and a buyer sends one token many times."""

import hashlib
import time
from typing import Any

GENERATION = 50_000  # Two generations of tokens are kept, at about 200 bytes a token.
# The settings' keys and the provider's are each a new list whenever they change.
Keys = tuple[Any, Any]


class VerifiedTokens:
    """Needs no lock among Django's threads, because each step is one operation on a dict."""

    def __init__(self) -> None:
        self._recent: dict[bytes, tuple[str, int, Keys]] = {}
        self._older: dict[bytes, tuple[str, int, Keys]] = {}

    def buyer(self, token: bytes, keys: Keys) -> str | None:
        """Returns the buyer if the token was verified under these very keys and is unexpired."""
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
