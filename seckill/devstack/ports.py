"""Picks the ports and passwords of local servers, so that several stacks can share a machine."""

import random
import secrets
import socket
from collections import deque

from django.core.management import CommandError

from seckill.devstack.errors import StackError
from seckill.http.sockets import require_free
from seckill.management.home import Home

LOOPBACK = "127.0.0.1"
# These ports are below the kernel's ephemeral range, where a client's socket could take the port of
# a server that is restarting.
_RANGE = (20000, 32000)
_MOST_RESERVED = 100
_reserved: deque[socket.socket] = deque()


def free_port(preferred: int = 0) -> int:
    if preferred and _is_free(preferred):
        return preferred
    for port in random.SystemRandom().sample(range(*_RANGE), 100):
        if _is_free(port) and _reserve(port):
            return port
    raise StackError(f"No port from {_RANGE[0]} to {_RANGE[1]} is free. Stop some servers.")


def _is_free(port: int) -> bool:
    try:
        require_free(port, LOOPBACK)
    except CommandError:
        return False
    return True


def _reserve(port: int) -> bool:
    """Holds the UDP port of this number, so that no stack picks it before its server listens."""
    marker = socket.socket(type=socket.SOCK_DGRAM)
    try:
        marker.bind((LOOPBACK, port))
    except OSError:
        marker.close()
        return False
    _reserved.append(marker)
    if len(_reserved) > _MOST_RESERVED:
        _reserved.popleft().close()
    return True


def port_and_password(home: Home, server: str) -> tuple[int, str]:
    """Returns what the home saved for this server. The port changes only if it is taken."""
    saved = home.read()
    password = saved.get(f"LOCAL_{server}_PASSWORD") or secrets.token_hex(16)
    port = free_port(int(saved.get(f"LOCAL_{server}_PORT", 0)))
    home.update({f"LOCAL_{server}_PASSWORD": password, f"LOCAL_{server}_PORT": str(port)})
    return port, password
