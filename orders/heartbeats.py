"""Workers and beat leave heartbeats in Redis, so that their absence can be seen.

Without those processes, purchases are still accepted, but then only wait.
"""

import contextlib
from pathlib import Path
from typing import Any

from celery import bootsteps
from django.conf import settings
from redis import RedisError

from inventory.redis.scripts import Script
from inventory.redis.topology import topology

INTERVAL_S = 2
LIFETIME_S = 10
BEAT = "beat"  # The other roles are named by the queue that a worker serves.
_HEARTBEAT = Script(Path(__file__).with_name("heartbeat.lua"))


def record(role: str) -> None:
    with contextlib.suppress(RedisError):  # A Redis that is down has its own alert.
        _HEARTBEAT.run([_key(role)], LIFETIME_S)


def running() -> dict[str, bool]:
    """Say, for each role that this installation needs, whether a process has filled it lately."""
    roles = [BEAT, "settlement"]
    if settings.SECKILL_WEBHOOK_URL:
        roles.append("webhooks")
    return {role: bool(topology().client(_key(role)).exists(_key(role))) for role in roles}


def _key(role: str) -> str:
    return f"seckill:heartbeat:{role}"


class WorkerHeartbeat(bootsteps.StartStopStep):
    """This step belongs to the worker's consumer, so it stops while the broker is out of reach."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        def record_queues() -> None:
            for queue in consumer.task_consumer.queues:
                record(queue.name)

        record_queues()
        self._timer = consumer.timer.call_repeatedly(INTERVAL_S, record_queues)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
