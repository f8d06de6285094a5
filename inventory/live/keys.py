"""This module names a sale's keys in Redis, and runs a script on them.

They start with `seckill:{sale:ID}:`, so they share a Cluster slot. In a campaign they start with
`seckill:{campaign:N}:sale:ID:`, and the sales share `tail`, `rates:*`, the hash `chain`, and the
hash `held` of each buyer's units. Archiving removes them.

state:4      A hash of the units left, the settings, the counters, and the ends of the last leases
card         The public fields and the draw's seed, as JSON
tail         The links that are not yet known to be committed: see lib/chain.lua
records      Each buyer's units, orders and winning keys: see lib/records.lua
winners      The 8-byte digest of each winning key, from which the filters are built
line, room*  The waiting room: see lib/turns.lua
traffic      The console's last 300 seconds
rates:*      Each buyer's attempts in their window. These expire
challenge:*  Captchas' answers. These expire

A rebuild brings back all but the turns and the last three. Outside any sale there are
`idgen:nodes`, `seckill:once:*`, `seckill:rate:*`, `seckill:processes`, `seckill:failures` and
`seckill:unknown_sales`.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from redis import Redis

from inventory.journal.chains import chain_of, gate_chains
from inventory.live import SaleMissing
from inventory.redis.batcher import Operation
from inventory.redis.scripts import Script
from inventory.redis.topology import topology

_STATE = "state:4"
STATE_PATTERN = f"seckill:{{*}}:*{_STATE}"
EARLIER_STATE_PATTERN = "seckill:{sale:*}:state"  # Releases before 0.4 named it so.
_STATE_KEY = re.compile(rb"seckill:{(?:sale:(\d+)}|campaign:(\d+)}:sale:(\d+)):" + _STATE.encode())
_LIBRARIES = Path(__file__).with_name("lib")
_MISSING = b"missing"  # Every script gives this answer for a sale that is not loaded.


def sale_key(sale_id: int, name: str = _STATE, *, chain: int = 0) -> str:
    """By default it is the state hash, whose name has the number of the stored format."""
    # The hash tag comes first, so no brace in a buyer's name can move a key to another slot.
    if chain < 0:
        return campaign_key(chain, f"sale:{sale_id}:{name}")
    return f"seckill:{{sale:{sale_id}}}:{name}"


def campaign_key(chain: int, name: str) -> str:
    return f"seckill:{{campaign:{-chain}}}:{name}"


def locate(sale_id: int, name: str = _STATE) -> tuple[Any, str]:
    """Finds a sale's key, and a client of the server that has it. This may ask PostgreSQL."""
    key = sale_key(sale_id, name, chain=chain_of(sale_id))
    return topology().client(key), key


def sale_and_chain_of(state_key: bytes) -> tuple[int, int] | None:
    """Reads a key that SCAN has found by STATE_PATTERN, which may match others too."""
    if found := _STATE_KEY.fullmatch(state_key):
        alone, campaign, member = (int(each or 0) for each in found.groups())
        return alone or member, alone or -campaign
    return None


def sale_client(sale_id: int) -> Redis:
    """This is for a sale outside campaigns."""
    return topology().client(sale_key(sale_id))


class SaleScript(Script):
    """A script on one sale's keys. Its arguments arrive as the Lua table `args`.

    Redis has no way to import code. So each library of lib/ that a line `-- include NAME` names at
    the script's top is put before it, once.
    """

    def __init__(self, name: str, *, beside: str = __file__) -> None:
        path = Path(beside).with_name(f"{name}.lua")
        super().__init__(path, prelude="".join(map(Path.read_text, dict.fromkeys(_includes(path)))))

    def __call__(self, sale_id: int, *blobs: bytes, **args: object) -> Any:
        keys = _script_keys(sale_id, chain_of(sale_id))
        reply = self.run(keys, msgspec.json.encode(args), *blobs)
        if reply == _MISSING:
            raise SaleMissing(sale_id)
        return reply


class SaleOperation(Operation):
    """A SaleScript that the gate runs in batches. Its target is a sale's ID, or a chain's."""

    def chain(self, target: int) -> int:
        return gate_chains.in_campaigns.get(target, target)

    def keys(self, target: int) -> tuple[str, ...]:
        return _script_keys(max(0, target), self.chain(target))

    def error(self, sale_id: int, reply: Any) -> Exception | None:
        return SaleMissing(sale_id) if reply == _MISSING else None


def _includes(path: Path) -> Iterator[Path]:
    for name in re.findall(r"^-- include (\w+)", path.read_text(), re.MULTILINE):
        library = _LIBRARIES / f"{name}.lua"
        yield from (*_includes(library), library)


@functools.lru_cache(4096)  # Every request of the gate needs these.
def _script_keys(sale_id: int, chain: int) -> tuple[str, str]:
    # The second key never exists. So while a Cluster moves the sale's slot, Redis refuses the whole
    # call, where it would otherwise stop a script halfway, at a key that has already left.
    return sale_key(sale_id, chain=chain), sale_key(sale_id, "absent", chain=chain)
