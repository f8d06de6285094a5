"""Runs the shipped nginx configuration on loopback, with or without the edge.

Only its addresses and folders are changed, so what runs here is what a shop deploys.
"""

import os
import re
import socket
from collections.abc import Sequence
from pathlib import Path

from seckill.devstack import programs
from seckill.devstack.errors import StackError
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.supervisor import Program

DEPLOY = Path(__file__).with_name("deploy")  # In a checkout, this is a link to the folder deploy/.
DEBIAN_NGINX, DEBIAN_MODULES = Path("/usr/sbin/nginx"), Path("/usr/lib/nginx/modules")


def nginx_with_lua() -> Path:
    """conda-forge has no such build, so this one cannot be fetched."""
    if not (DEBIAN_NGINX.exists() and (DEBIAN_MODULES / "ngx_http_lua_module.so").exists()):
        raise StackError(
            "The edge needs nginx with Lua. On Debian or Ubuntu, run: "
            "apt-get install nginx-light libnginx-mod-http-lua lua-cjson"
        )
    return DEBIAN_NGINX


def fetched_nginx(version: str = "*") -> Path:
    return programs.fetched("nginx", version) / "sbin" / "nginx"


def nginx_program(nginx: Path, folder: Path, configuration: str, port: int) -> Program:
    (folder / "nginx.conf").write_text(configuration)
    # Started as root, its workers would become a user that cannot reach the folder.
    directives = "daemon off;" + (" user root root;" if os.geteuid() == 0 else "")
    options = ["-p", f"{folder}/", "-e", "stderr", "-c", "nginx.conf", "-g", directives]
    return Program("nginx", [nginx, *options], lambda: listens(port))


def shipped_configuration(folder: Path, port: int, upstreams: Sequence[str], *, edge: bool) -> str:
    """Returns the text of nginx.conf. With `edge`, it also writes the files that this includes."""
    servers = "; ".join(f"server {url.removeprefix('http://')}" for url in upstreams)
    changes = {
        "/tmp/": "",  # nginx reads a relative path from `folder`, whatever that is called.
        "/etc/nginx/seckill-edge/?": "${prefix}edge/?",
        "/etc/nginx/seckill-edge/": "edge/",
        "/etc/nginx/seckill-proxies/": "proxies/",
        "listen 8080": f"listen {LOOPBACK}:{port}",
        "8081": str(free_port()),
        "server web:8000 resolve": servers,
    }

    def changed(path: Path) -> str:
        pattern = "|".join(map(re.escape, changes))
        return re.sub(pattern, lambda found: changes[found[0]], path.read_text())

    if edge:
        (folder / "edge").mkdir(exist_ok=True)
        for path in (DEPLOY / "edge").iterdir():
            (folder / "edge" / path.name).write_text(changed(path))
        if not (folder / "modules").exists():  # Debian names its modules by a relative path.
            (folder / "modules").symlink_to(DEBIAN_MODULES)
    return changed(DEPLOY / "nginx.conf")


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
