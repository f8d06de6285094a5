"""Before a server starts, its port must be free, and it must be allowed enough open files."""

import contextlib
import errno
import resource
import socket

from django.core.management import CommandError

MAX_CROWD = 15_000  # Each buyer of a demo or a rehearsal keeps a connection open.


def require_free(port: int, host: str) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        reason = (
            "is taken" if getattr(error, "errno", 0) == errno.EADDRINUSE else f"fails ({error})"
        )
        raise CommandError(
            f"Port {port} on {host} {reason}. Choose another with --port."
        ) from error


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # macOS refuses its own "unlimited".
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
