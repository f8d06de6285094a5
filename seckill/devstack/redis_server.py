"""Sets up a private Redis in SECKILL_HOME. It has no disk, since PostgreSQL has all that matters.

Releases before 0.4 kept purchases and places only in Redis's append-only file. So a home that has
one loads it and keeps it up, until `seckill migrate` has converted every sale that it holds.
"""

import functools
import json
import shutil
from pathlib import Path

from redis import RedisError

from inventory.live.keys import EARLIER_STATE_PATTERN
from inventory.redis.topology import connect
from seckill.devstack import programs
from seckill.devstack.ports import LOOPBACK, port_and_password
from seckill.devstack.supervisor import Program
from seckill.management.home import Home, write_private

SUPPORTED = range(7, 100)
_DISKLESS = ('save ""', "appendonly no")
_WITH_THE_OLD_FILE = ('save ""', "appendonly yes", "appendfsync always")
_MANIFEST = "appendonlydir/appendonly.aof.manifest"


def local_redis(home: Home) -> tuple[Program, str]:
    """Returns this home's server and its URL."""
    port, password = port_and_password(home, "REDIS")
    url, folder = f"redis://:{password}@{LOOPBACK}:{port}/0", home.directory("redis")
    disk = _WITH_THE_OLD_FILE if (folder / _MANIFEST).exists() else _DISKLESS
    return redis_program(folder, url, [f"port {port}", f"requirepass {password}", *disk]), url


def give_up_the_disk(home: Home, url: str) -> None:
    """Removes an earlier release's file, unless the running server still has a sale from it."""
    folder, client = home.directory("redis"), connect(url)
    files = (folder / _MANIFEST).parent
    if not files.exists() or any(client.scan_iter(EARLIER_STATE_PATTERN, 1000)):
        return
    client.config_set("appendonly", "no")
    (folder / _MANIFEST).unlink(missing_ok=True)  # From here on, no start loads the rest.
    local_redis(home)  # This rewrites the configuration with which the supervisor restarts it.
    shutil.rmtree(files)


def redis_program(folder: Path, url: str, lines: list[str]) -> Program:
    """Describes a server with these lines of configuration, which is ready once `url` answers."""
    where = [f"bind {LOOPBACK}", f"dir {json.dumps(str(folder), ensure_ascii=False)}"]
    config = folder / "redis.conf"
    write_private(config, "\n".join([*where, *lines, ""]))
    return Program(folder.name, [_server(), config], lambda: _answers(url))


@functools.cache
def _server() -> Path:
    found = programs.installed("redis-server", SUPPORTED)
    return found or programs.fetched("redis-server", "8.*") / "bin" / "redis-server"


def _answers(url: str) -> bool:
    try:
        return bool(connect(url).ping())
    except RedisError:
        return False
