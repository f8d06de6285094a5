"""A group of programs that are restarted when they die, and stopped together."""

import configparser
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from seckill.local.errors import StackError

START_TIMEOUT_S = 90


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    is_ready: Callable[[], bool] = lambda: True
    stop_signal: str = "TERM"


class Supervisor:
    def __init__(
        self,
        logs: Path,
        programs: Sequence[Program],
        env: Mapping[str, str] | None = None,
        hold: IO[str] | None = None,
    ) -> None:
        """`hold` is a file that stays open until every program has stopped."""
        self._logs, self._programs, self._env, self._hold = logs, programs, env, hold
        self._name = f"supervisor-{programs[0].name}"

    def __enter__(self) -> Self:
        self._write_configuration()
        self._log(self._name).write_text("")
        self._process = subprocess.Popen(
            [sys.executable, "-Pm", "seckill.local.supervise", "-c", f"{self._name}.conf"],
            cwd=self._logs,
            env=self._env,
            stdin=subprocess.PIPE,
            pass_fds=[self._hold.fileno()] if self._hold else [],
            start_new_session=True,  # Ctrl-C reaches only us, and we stop things in order.
        )
        try:
            self._wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        if self._process.returncode < 0:  # It was killed, and left its programs behind.
            for program in self._programs:
                with contextlib.suppress(ProcessLookupError, IndexError):
                    os.killpg(self.pid(program.name), signal.SIGTERM)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def pid(self, name: str) -> int:
        spawned = re.findall(rf"spawned: '{name}' with pid (\d+)", self._events())
        return int(spawned[-1])

    def _events(self) -> str:
        return self._log(self._name).read_text()

    def _log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        for program in self._programs:
            while f"spawned: '{program.name}'" not in self._events() or not program.is_ready():
                exited = re.search(r"exited: (\S+)", self._events())
                if exited or not self.is_running() or time.monotonic() > deadline:
                    log = self._log(exited[1] if exited else program.name)
                    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
                    last = "".join(lines[-1:])[:300]
                    raise StackError(f"{log.stem} did not start ({last}). See {log}.")
                time.sleep(0.05)

    def _write_configuration(self) -> None:
        config = configparser.RawConfigParser()
        config["supervisord"] = {
            "nodaemon": "true",
            "silent": "true",
            "logfile": f"{self._name}.log",
            "pidfile": f"{self._name}.pid",
            "minfds": "256",
        }
        for program in self._programs:
            config[f"program:{program.name}"] = {
                "command": shlex.join(map(str, program.command)).replace("%", "%%"),
                "autorestart": "true",
                "startsecs": "0",
                "stopsignal": program.stop_signal,
                "stopwaitsecs": "20",
                "killasgroup": "true",
                "redirect_stderr": "true",
                "stdout_logfile": f"{program.name}.log",
            }
        with (self._logs / f"{self._name}.conf").open("w") as file:
            config.write(file)
