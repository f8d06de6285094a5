"""Runs real nginx on loopback."""

import os
import socket
from pathlib import Path

from seckill.devstack import programs
from seckill.devstack.ports import LOOPBACK
from seckill.devstack.supervisor import Program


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
