"""Remembers what has been verified, since a buyer sends one token many times.

It also remembers the tokens' headers. A provider gives all its tokens the same few.
"""

import hashlib
import time
from typing import Any

GENERATION = 50_000  # Two generations of tokens are kept, at about 200 bytes a token.
MAX_HEADERS = 100


class Verified:
    """Needs no lock among Django's threads, because each step is one operation on a dict."""

    def __init__(self, own_keys: object, providers_keys: object) -> None:
        """All of it holds only under these keys. Each is a new list whenever it changes."""
        self.own_keys, self.providers_keys = own_keys, providers_keys
        self.headers: dict[bytes, Any] = {}  # Each has the shortcut for the key that signed it.
        self._recent: dict[bytes, tuple[str, int]] = {}
        self._older: dict[bytes, tuple[str, int]] = {}

    def buyer(self, token: bytes) -> str | None:
        digest = hashlib.sha256(token).digest()
        buyer, expires = self._recent.get(digest) or self._older.get(digest) or (None, 0)
        return buyer if time.time() < expires else None

    def add(self, token: bytes, buyer: str, expires: int) -> None:
        if len(self._recent) >= GENERATION:
            self._older, self._recent = self._recent, {}
        self._recent[hashlib.sha256(token).digest()] = buyer, expires
