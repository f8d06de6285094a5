"""Runs a group of programs under supervisord, which restarts them and stops them together."""

import configparser
import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any, Self
from xmlrpc.client import Fault, ServerProxy

from supervisor.xmlrpc import SupervisorTransport

from seckill.devstack.errors import StackError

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
        lock: IO[str] | None = None,
    ) -> None:
        """`lock` is a file that stays open until every program has stopped."""
        self._logs, self._programs, self._env, self._lock = logs, programs, env, lock
        self._name = f"supervisor-{programs[0].name}"
        self._pids: dict[str, int] = {}

    def __enter__(self) -> Self:
        # The socket is not beside the logs, because its path may have only about 100 bytes.
        self._private = tempfile.TemporaryDirectory(prefix="seckill-")
        self._socket = f"{self._private.name}/rpc"
        self._write_configuration()
        self._process = subprocess.Popen(
            [sys.executable, "-Pm", "seckill.devstack.supervise", "-c", f"{self._name}.conf"],
            cwd=self._logs,
            env=self._env,
            stdin=subprocess.PIPE,
            pass_fds=[self._lock.fileno()] if self._lock else [],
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
        self._private.cleanup()
        if self._process.returncode < 0:  # supervisord was killed, and left its programs behind.
            for pid in self._pids.values():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGTERM)

    def is_running(self) -> bool:
        self._ask()
        return self._process.poll() is None

    def pid(self, name: str) -> int:
        """Returns the program's last known PID, even if that process has just died."""
        self._ask()
        return self._pids[name]

    def _ask(self) -> list[dict[str, Any]]:
        """Notes each program's PID and returns the states, or none if supervisord is silent."""
        transport = SupervisorTransport(serverurl=f"unix://{self._socket}")
        try:
            with ServerProxy("http://localhost", transport) as server:
                states: Any = server.supervisor.getAllProcessInfo()
        except (OSError, HTTPException, Fault):
            return []
        self._pids |= {state["name"]: state["pid"] for state in states if state["pid"]}
        return states

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        for program in self._programs:
            while program.name not in self._pids or not program.is_ready():
                time.sleep(0.05)
                failed = [each["name"] for each in self._ask() if each["stop"] or each["spawnerr"]]
                if failed or self._process.poll() is not None or time.monotonic() > deadline:
                    raise self._failure(failed[0] if failed else program.name)

    def _failure(self, name: str) -> StackError:
        log = self._logs / f"{name}.log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        return StackError(f"{name} did not start ({''.join(lines[-1:])[:300]}). See {log}.")

    def _write_configuration(self) -> None:
        config = configparser.RawConfigParser()
        config["supervisord"] = {
            "nodaemon": "true",
            "silent": "true",
            "logfile": f"{self._name}.log",
            "pidfile": f"{self._name}.pid",
            "minfds": "256",
        }
        config["unix_http_server"] = {"file": self._socket}
        config["rpcinterface:supervisor"] = {
            "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
        }
        # supervisord stops a group at once, where it would wait for each lone program in turn.
        config["group:all"] = {"programs": ",".join(program.name for program in self._programs)}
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
