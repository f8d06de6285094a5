"""Runs real nginx on loopback."""

import contextlib
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from seckill.devstack import programs
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.supervisor import Program, Supervisor


def nginx_program(folder: Path, configuration: str, port: int, version: str = "*") -> Program:
    (folder / "nginx.conf").write_text(configuration)
    # Started as root, its workers would become a user that cannot reach the folder.
    directives = "daemon off;" + (" user root root;" if os.geteuid() == 0 else "")
    nginx = programs.fetched("nginx", version) / "sbin" / "nginx"
    options = ["-p", str(folder), "-e", "stderr", "-c", "nginx.conf", "-g", directives]
    return Program("nginx", [nginx, *options], lambda: listens(port))


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextlib.contextmanager
def shipped_nginx(
    folder: Path, *upstreams: str, changes: Sequence[tuple[str, str]] = (), version: str = "*"
) -> Iterator[str]:
    """Yields the URL of deploy/nginx.conf, with only its addresses and folders changed."""
    port, text = free_port(), (Path(__file__).parents[1] / "deploy/nginx.conf").read_text()
    servers = "; ".join(f"server {url.removeprefix('http://')}" for url in upstreams)
    for old, new in [
        ("/tmp/", f"{folder}/"),
        ("listen 8080", f"listen {LOOPBACK}:{port}"),
        ("server web:8000 resolve", servers),
        *changes,
    ]:
        if old not in text:
            raise ValueError(f"deploy/nginx.conf no longer has {old!r}.")
        text = text.replace(old, new)
    with Supervisor(folder, [nginx_program(folder, text, port, version)]):
        yield f"http://{LOOPBACK}:{port}"
