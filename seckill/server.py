"""Serves config.asgi with uvicorn."""

import contextlib
import os
import tempfile
from typing import Any

import uvicorn

from inventory.store.health import warn_about_redis
from seckill.local.ports import allow_many_connections, require_free
from seckill.startup import check_configuration

DRAIN_SECONDS = 10
OPTIONS: dict[str, Any] = {
    "access_log": False,
    "backlog": 16384,
    "lifespan": "on",
    "log_config": None,
    "proxy_headers": False,  # The bridge to Django applies them; the gate has no use for them.
    "server_header": False,
    "timeout_graceful_shutdown": DRAIN_SECONDS,
    "timeout_keep_alive": 75,  # Longer than nginx's, so that nginx is the one to close.
    "timeout_worker_healthcheck": 30,
    "ws": "none",
}


def serve(host: str, port: int, *, processes: int = 1, reload: bool = False) -> None:
    check_configuration()
    require_free(port, host)
    warn_about_redis()
    allow_many_connections()
    with contextlib.ExitStack() as serving:
        if processes > 1:
            metrics = serving.enter_context(tempfile.TemporaryDirectory(prefix="seckill-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        uvicorn.run(
            "config.asgi:application",
            host=host,
            port=port,
            workers=processes,
            reload=reload,
            **OPTIONS,
        )
