"""Serves config.asgi with Granian."""

import multiprocessing
import os
import pkgutil
import socket
import tempfile
from typing import Any

from django.conf import settings
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings

from inventory.redis.health import warn_about_redis
from seckill.sockets import allow_many_connections, require_free
from seckill.startup import check_configuration, warn_about_secrets

DRAIN_SECONDS = 10
MAX_CONNECTIONS = 50_000  # Of one process.
MAX_HEADER_BYTES = 64 * 1024
IDLE_MS = 75_000  # Longer than nginx's, so that nginx is the one to close.
OPTIONS: dict[str, Any] = {
    "interface": Interfaces.ASGI,
    "http": HTTPModes.http1,
    "http1_settings": HTTP1Settings(header_read_timeout=IDLE_MS, max_buffer_size=MAX_HEADER_BYTES),
    "websockets": False,
    "backlog": 16384,
    "backpressure": MAX_CONNECTIONS,
}


def serve(host: str, port: int, *, processes: int = 1, reload: bool = False) -> None:
    check_configuration()
    require_free(port, host)  # Granian would share the port with whoever has it.
    warn_about_secrets()
    warn_about_redis()
    allow_many_connections()
    # A fresh interpreter reads the metrics folder at import, and after a reload the new code.
    multiprocessing.set_start_method("spawn", force=True)
    with tempfile.TemporaryDirectory(prefix="seckill-metrics-") as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        Granian(
            "config.asgi:application",
            address=str(socket.getaddrinfo(host, port)[0][4][0]),
            port=port,
            workers=processes,
            reload=reload,
            respawn_failed_workers=True,
            workers_kill_timeout=DRAIN_SECONDS,
            log_dictconfig=settings.LOGGING,
            **OPTIONS,
        ).serve(
            target_loader=pkgutil.resolve_name
        )  # Its own would look in the current folder first.
