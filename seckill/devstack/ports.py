"""Picks the ports and passwords of local servers, so that several stacks can share a machine."""

import random
import secrets

from django.core.management import CommandError

from seckill.devstack.errors import StackError
from seckill.http.sockets import require_free
from seckill.management.home import Home

LOOPBACK = "127.0.0.1"
# These ports are below the kernel's ephemeral range, where a client's socket could take the port of
# a server that is restarting.
_RANGE = (20000, 32000)
_given: set[int] = set()


def free_port(preferred: int = 0) -> int:
    candidates = [
        port for port in random.SystemRandom().sample(range(*_RANGE), 100) if port not in _given
    ]
    for port in filter(None, [preferred, *candidates]):
        try:
            require_free(port, LOOPBACK)
        except CommandError:
            continue
        _given.add(port)
        return port
    raise StackError(f"No port from {_RANGE[0]} to {_RANGE[1]} is free. Stop some servers.")


def port_and_password(home: Home, server: str) -> tuple[int, str]:
    """Returns what the home saved for this server. The port changes only if it is taken."""
    saved = home.read()
    password = saved.get(f"LOCAL_{server}_PASSWORD") or secrets.token_hex(16)
    port = free_port(int(saved.get(f"LOCAL_{server}_PORT", 0)))
    home.update({f"LOCAL_{server}_PASSWORD": password, f"LOCAL_{server}_PORT": str(port)})
    return port, password
