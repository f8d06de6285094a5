import os
import secrets
import subprocess
import uuid
from pathlib import Path

import msgspec

from loadtests.signing import buyer_token
from seckill.devstack import programs

GIVE_UP_S = 900


class InvalidRun(Exception):
    """The answers or the stored orders are not what they must be, so no figure may be reported."""


def require(condition: object, what: str) -> None:
    if not condition:
        raise InvalidRun(what)


class Load(msgspec.Struct):
    statuses: dict[int, int]
    seconds: float
    distinct: int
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
        self.secret = secrets.token_hex(32)
        self._program = programs.fetched("wrk") / "bin" / "wrk"
        self._tokens, self._core = folder / "tokens", core

    def sign_for(self, buyers: int) -> None:
        with self._tokens.open("w") as file:
            for _ in range(buyers):
                file.write(buyer_token(self.secret, str(uuid.uuid4())) + "\n")

    def send(
        self,
        url: str,
        sale_id: int,
        *,
        requests: int = 10**7,
        seconds: float = GIVE_UP_S,
        connections: int = 128,
        route: str = "POST purchases",
        repeats: float = 0,
        sales: int = 1,
    ) -> Load:
        method, path = route.split()
        command = [
            *(self._program, "-t1", f"-c{connections}", f"-d{GIVE_UP_S}s", "--timeout", "60s"),
            *("-s", Path(__file__).with_name("crowd.lua"), url, "--", self._tokens, method),
            *(requests, seconds, repeats, sale_id, sales, path),
        ]
        output = subprocess.check_output(
            list(map(str, command)), preexec_fn=lambda: os.sched_setaffinity(0, {self._core})
        )
        return msgspec.json.decode(output.splitlines()[-1], type=Load)
