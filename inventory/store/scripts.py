import hashlib
from importlib.resources import files
from typing import Any

import msgspec
from redis import Redis
from redis.exceptions import NoScriptError

from inventory.store.shards import shards

_LUA = files("inventory") / "lua"
MISSING = b"missing"


class SaleMissing(Exception):
    """Redis does not hold this sale whole. It may be unknown, lost, loading or archived."""


def sale_key(sale_id: int, name: str = "state") -> str:
    # The hash tag comes first, so no brace in a buyer's name can move a key to another slot.
    return f"seckill:{{sale:{sale_id}}}:{name}"


def sale_client(sale_id: int) -> Redis:
    return shards().client(sale_key(sale_id))


class Script:
    def __init__(self, name: str, *, prelude: str = "") -> None:
        shebang, _, body = (_LUA / f"{name}.lua").read_text().partition("\n")
        self.name = name
        self.source = f"{shebang}\n{prelude}{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def run(self, key: str, *arguments: bytes | str | int) -> Any:
        client = shards().client(key)
        try:
            return client.evalsha(self.sha, 1, key, *arguments)
        except NoScriptError:
            return client.eval(self.source, 1, key, *arguments)


class SaleScript(Script):
    """A script on one sale's keys. Its arguments arrive as the Lua table `args`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, prelude=(_LUA / "prelude.lua").read_text())

    def __call__(self, sale_id: int, *blobs: bytes, **args: object) -> Any:
        reply = self.run(sale_key(sale_id), msgspec.json.encode(args), *blobs)
        if reply == MISSING:
            raise SaleMissing(sale_id)
        return reply
