import contextlib
import os
import secrets
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from loadtests.benchmark import requests
from seckill.devstack import programs

GIVE_UP_S = 900
SECONDS = 3
ENOUGH = 100_000  # Buyers, for one run of SECONDS.


class InvalidRun(Exception):
    """The answers or the stored orders are not what they must be, so no figure may be reported."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise InvalidRun(what)


class Load(msgspec.Struct):
    statuses: dict[int, int]
    seconds: float
    p99_ms: float
    dropped: int

    @property
    def answers(self) -> int:
        return sum(self.statuses.values())

    def rate(self, status: int) -> float:
        """Answers a second, of a run in which all had this status."""
        require(set(self.statuses) == {status} and not self.dropped, f"Wanted {status}: {self}")
        return self.answers / self.seconds


class Wrk:
    def __init__(self, folder: Path, core: int) -> None:
        self.secret, self.folder = secrets.token_hex(32), folder
        self._program = programs.fetched("wrk") / "bin" / "wrk"
        self.core = core
        self._tokens: list[str] = []

    def tokens(self, count: int = ENOUGH) -> list[str]:
        self._tokens += (requests.new_token(self.secret) for _ in range(count - len(self._tokens)))
        return self._tokens[:count]

    @contextlib.contextmanager
    def on_its_core(self) -> Iterator[None]:
        """For what this process runs or starts meanwhile."""
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {self.core})
        try:
            yield
        finally:
            os.sched_setaffinity(0, before)

    def buy(self, url: str, *sale_ids: int, buyers: int = ENOUGH, **load: Any) -> Load:
        return self.send(url, requests.purchases(self.tokens(buyers), *sale_ids), **load)

    def send(
        self,
        url: str,
        prepared: Iterable[bytes],
        *,
        seconds: float = SECONDS,
        connections: int = 128,
        again: bool = False,
    ) -> Load:
        """Sends each once, or `again` and again, until the time is up."""
        path, count = self.folder / "requests", 0
        with self.on_its_core():
            with path.open("wb") as file:
                for each in prepared:
                    file.write(b"%d\n%b" % (len(each), each))
                    count += 1
                file.flush()
                os.fsync(file.fileno())  # Or Redis's own fsyncs would wait for it.
            options = ["-t1", f"-c{connections}", f"-d{GIVE_UP_S}s", "--timeout", "60s"]
            script = ["-s", Path(__file__).with_name("crowd.lua"), url, "--", path]
            command = [self._program, *options, *script, 10**9 if again else count, seconds]
            output = subprocess.check_output(list(map(str, command)))
        return msgspec.json.decode(output.splitlines()[-1], type=Load)
