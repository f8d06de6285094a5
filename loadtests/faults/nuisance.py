"""Anonymous clients who take what they can of a web server on loopback."""

import contextlib
import socket
from collections.abc import Iterator

from seckill.devstack.ports import LOOPBACK

LARGE_FILE = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"


@contextlib.contextmanager
def unread_requests(
    port: int, path: str, *, clients: int, each: int
) -> Iterator[list[socket.socket]]:
    """Each client sends its requests at once, and reads nothing."""
    with contextlib.ExitStack() as open_sockets:
        sockets = [open_sockets.enter_context(socket.socket()) for _ in range(clients)]
        for client in sockets:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(30)
            client.connect((LOOPBACK, port))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * each)
        yield sockets
