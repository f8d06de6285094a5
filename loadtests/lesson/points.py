"""The named points at which a fault can strike. A request says in a header which one is to.

So a fault does not wait for bad luck. It happens on every run, at the line that has its name.
"""

import os
import signal
import time
from contextvars import ContextVar

import msgspec
from redis import Redis

REACHED, GO_ON = "lesson:reached", "lesson:go-on"


class Fault(msgspec.Struct, frozen=True):
    at: str = ""  # The point's name.
    does: str = ""  # "pause", "die" or "hang up".
    clock_ms: int = 0  # What the clock shows to this request.
    worker: int = 0  # The number that this process was given by mistake.

    @classmethod
    def read(cls, header: str | bytes) -> "Fault":
        return msgspec.json.decode(header, type=cls)


NO_FAULT = Fault()
fault = ContextVar("fault", default=NO_FAULT)


def point(name: str) -> None:
    if fault.get().at != name:
        return
    match fault.get().does:
        case "die":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang up":
            raise ConnectionAbortedError
        case "pause":
            with Redis.from_url(os.environ["REDIS_URL"]) as redis:
                redis.rpush(REACHED, name)
                while not redis.blpop([GO_ON], 1):
                    pass


def read_clock_ms() -> int:
    return fault.get().clock_ms or time.time_ns() // 1_000_000


def worker_number() -> int:
    return fault.get().worker or int(os.environ["LESSON_WORKER"])
