"""`seckill web` starts its web processes here, and replaces any that dies.

Each process listens on the same port for itself, and the kernel shares the connections out.
"""

import asyncio
import contextlib
import logging
import multiprocessing
import multiprocessing.connection
import os
import pkgutil
import signal
import tempfile
import time
from multiprocessing.process import BaseProcess

import uvloop
from django.core.management import CommandError

from seckill.http.sockets import allow_many_connections, require_free

logger = logging.getLogger(__name__)

KILL_AFTER_S = 15  # This is longer than a process takes to finish its requests.
MIN_LIFE_S = 5  # If the successor of a dead process lives less, restarting will not help.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A fresh interpreter reads the metrics folder at import, and after a reload the new code.
_SPAWN = multiprocessing.get_context("spawn")


def serve(host: str, port: int, *, processes: int = 1, reload: bool = False) -> None:
    require_free(port, host)  # Otherwise our processes would share the port with its owner.
    allow_many_connections()
    with tempfile.TemporaryDirectory(prefix="seckill-metrics-") as metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        logger.info("Listening at %s, port %d", host, port)
        if reload:
            import watchfiles

            watchfiles.run_process(".", target=_work, args=(host, port))
        else:
            _supervise(host, port, processes)


def _supervise(host: str, port: int, count: int) -> None:
    def start() -> BaseProcess:
        process = _SPAWN.Process(target=_work, args=(host, port))
        process.start()
        return process

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    running, restarted_at = [start() for _ in range(count)], [-float(MIN_LIFE_S)] * count
    try:
        with contextlib.suppress(KeyboardInterrupt):
            while multiprocessing.connection.wait([each.sentinel for each in running]):
                for index in [index for index, each in enumerate(running) if not each.is_alive()]:
                    if time.monotonic() < restarted_at[index] + MIN_LIFE_S:
                        raise CommandError("A web process keeps failing. The log above says why.")
                    logger.error("A web process ended with status %s", running[index].exitcode)
                    running[index], restarted_at[index] = start(), time.monotonic()
    finally:
        _stop(running)


def _stop(running: list[BaseProcess]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    for process in running:
        process.terminate()
    deadline = time.monotonic() + KILL_AFTER_S
    for process in running:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()


def _work(host: str, port: int) -> None:
    gate = pkgutil.resolve_name("config.asgi:gate")  # This sets Django up.
    from seckill.http.listener import listen

    async def run() -> None:
        stop = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await listen(gate, host, port, stop)

    uvloop.run(run())
