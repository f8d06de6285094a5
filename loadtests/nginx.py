"""Puts the shipped nginx in front of running web servers, for a test or a benchmark."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from seckill.devstack import nginx
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.supervisor import Supervisor


@contextlib.contextmanager
def shipped_nginx(
    folder: Path,
    *upstreams: str,
    changes: Sequence[tuple[str, str]] = (),
    version: str = "*",
    edge_secret: str = "",
) -> Iterator[str]:
    """Yields its URL. With `edge_secret`, it is Debian's nginx and runs the edge."""
    port = free_port()
    text = nginx.shipped_configuration(folder, port, upstreams, edge=bool(edge_secret))
    for old, new in changes:
        if old not in text:
            raise ValueError(f"deploy/nginx.conf no longer has {old!r}.")
        text = text.replace(old, new)
    program = nginx.nginx_with_lua() if edge_secret else nginx.fetched_nginx(version)
    env = {**os.environ, "SECKILL_EDGE_SECRET": edge_secret}
    with Supervisor(folder, [nginx.nginx_program(program, folder, text, port)], env):
        yield f"http://{LOOPBACK}:{port}"
