"""A Lua script is called by its hash, and its source is sent only when Redis does not know it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from redis.exceptions import NoScriptError

from inventory.redis.topology import topology


class Script:
    """A script is read from a Lua file. `prelude` goes after the file's line of flags."""

    def __init__(self, path: Path, *, prelude: str = "") -> None:
        shebang, _, body = path.read_text().partition("\n")
        self.source = f"{shebang}\n{prelude}{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def run(self, keys: Sequence[str], *arguments: bytes | str | int) -> Any:
        client = topology().client(keys[0])
        try:
            return client.evalsha(self.sha, len(keys), *keys, *arguments)
        except NoScriptError:
            return client.eval(self.source, len(keys), *keys, *arguments)
