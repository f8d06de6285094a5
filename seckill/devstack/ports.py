import random

from django.core.management import CommandError

from seckill.devstack.errors import StackError
from seckill.http.sockets import require_free

LOOPBACK = "127.0.0.1"
# Below the kernel's ephemeral range, where a client's socket could take a restarting server's port.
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
