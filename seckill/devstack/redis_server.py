"""Sets up a private Redis in SECKILL_HOME, which syncs every write so that no claim is lost."""

import functools
import json
from pathlib import Path

from redis import RedisError

from inventory.redis.topology import connect
from seckill.devstack import programs
from seckill.devstack.ports import LOOPBACK, port_and_password
from seckill.devstack.supervisor import Program
from seckill.management.home import Home, write_private

SUPPORTED = range(7, 100)
DURABLE = ("appendonly yes", "appendfsync always", "maxmemory-policy noeviction", 'save ""')


def local_redis(home: Home) -> tuple[Program, str]:
    """Returns this home's server and its URL."""
    port, password = port_and_password(home, "REDIS")
    url = f"redis://:{password}@{LOOPBACK}:{port}/0"
    lines = [f"port {port}", f"requirepass {password}", *DURABLE]
    return redis_program(home.directory("redis"), url, lines), url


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
