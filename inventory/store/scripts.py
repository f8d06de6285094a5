import hashlib
from collections.abc import Sequence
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


def script_keys(sale_id: int) -> tuple[str, str]:
    """The second key never exists. So while a Cluster moves the sale's slot, Redis refuses the
    whole call, where it would otherwise stop a script halfway, at a key that has already left.
    """
    return sale_key(sale_id), sale_key(sale_id, "absent")


def sale_client(sale_id: int) -> Redis:
    return shards().client(sale_key(sale_id))


class Script:
    def __init__(self, name: str, *, prelude: str = "") -> None:
        shebang, _, body = (_LUA / f"{name}.lua").read_text().partition("\n")
        self.name = name
        self.source = f"{shebang}\n{prelude}{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def run(self, keys: Sequence[str], *arguments: bytes | str | int) -> Any:
        client = shards().client(keys[0])
        try:
            return client.evalsha(self.sha, len(keys), *keys, *arguments)
        except NoScriptError:
            return client.eval(self.source, len(keys), *keys, *arguments)


class SaleScript(Script):
    """A script on one sale's keys. Its arguments arrive as the Lua table `args`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, prelude=(_LUA / "prelude.lua").read_text())

    def __call__(self, sale_id: int, *blobs: bytes, **args: object) -> Any:
        reply = self.run(script_keys(sale_id), msgspec.json.encode(args), *blobs)
        if reply == MISSING:
            raise SaleMissing(sale_id)
        return reply
