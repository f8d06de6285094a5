import contextlib
import errno
import random
import resource
import socket

from seckill.local.errors import StackError

LOOPBACK = "127.0.0.1"
# Below the kernel's ephemeral range, where a client's socket could take a restarting server's port.
_RANGE = (20000, 32000)
_given: set[int] = set()


def require_free(port: int, host: str = LOOPBACK) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        reason = (
            "is taken" if getattr(error, "errno", 0) == errno.EADDRINUSE else f"fails ({error})"
        )
        raise StackError(f"Port {port} on {host} {reason}. Choose another with --port.") from error


def free_port(preferred: int = 0) -> int:
    candidates = [
        port for port in random.SystemRandom().sample(range(*_RANGE), 100) if port not in _given
    ]
    for port in filter(None, [preferred, *candidates]):
        try:
            require_free(port)
        except StackError:
            continue
        _given.add(port)
        return port
    raise StackError(f"No port from {_RANGE[0]} to {_RANGE[1]} is free. Stop some servers.")


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS refuses its own "unlimited".
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
