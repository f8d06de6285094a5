"""Anonymous clients who take what they can of a web server on loopback."""

import contextlib
import selectors
import socket
from collections.abc import Iterator

from seckill.devstack.ports import LOOPBACK

LARGE_FILE = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
FALSE_CREDENTIALS = {
    "/api/v1/operator/sales": f"Authorization: Token {'0' * 40}",
    "/admin/": f"Cookie: sessionid={'0' * 32}",
}


@contextlib.contextmanager
def unread_requests(
    port: int, path: str, *, clients: int, each: int, header: str = "Accept: */*"
) -> Iterator[list[socket.socket]]:
    """Each client sends its requests at once, and reads nothing."""
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n"
    with _clients_that_sent(port, request.encode() * each, clients) as sockets:
        yield sockets


@contextlib.contextmanager
def stalled_bodies(
    port: int, path: str, *, clients: int, sent_bytes: int
) -> Iterator[list[socket.socket]]:
    """Each client announces a large body, sends that much of it, and falls silent."""
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {sent_bytes + 1}\r\n\r\n"
    with _clients_that_sent(port, head.encode() + b" " * sent_bytes, clients) as sockets:
        yield sockets


def any_was_answered(clients: list[socket.socket]) -> bool:
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client, selectors.EVENT_READ)
        return bool(selector.select(0))


@contextlib.contextmanager
def _clients_that_sent(port: int, content: bytes, clients: int) -> Iterator[list[socket.socket]]:
    with contextlib.ExitStack() as open_sockets:
        sockets = [open_sockets.enter_context(socket.socket()) for _ in range(clients)]
        for client in sockets:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(30)
            client.connect((LOOPBACK, port))
            client.sendall(content)
        yield sockets
