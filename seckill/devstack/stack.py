"""Runs the whole product on this machine.

The stores start first, then the database is prepared, and then the web processes and Celery start.
They stop in the opposite order, so that no process loses its stores while it still works.
"""

import base64
import contextlib
import fcntl
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Self

import httpx

from seckill.devstack import nginx
from seckill.devstack.errors import StackError
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.postgres import local_postgres
from seckill.devstack.redis_server import give_up_the_disk, local_redis
from seckill.devstack.supervisor import Program, Supervisor
from seckill.http.sockets import require_free
from seckill.management.home import Home

PYTHON = (sys.executable, "-Pm")
SECKILL = (*PYTHON, "seckill.management.cli")
_SETTINGS = (
    "SECKILL_",
    "CELERY_",
    "DATABASE_URL",
    "EMAIL_URL",
    "REDIS_URL",
    "DJANGO_SETTINGS_MODULE",
)
CELERY = (*PYTHON, "celery", "-A", "config", "--quiet")


def unconfigured_environment() -> dict[str, str]:
    """Drops Seckill's settings, so that a throwaway stack never touches real stores or a shop."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)}


def new_signing_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Stack:
    """Runs from `__enter__` to `__exit__`. With no web and no workers, only the stores run."""

    def __init__(
        self,
        home: Home,
        env: Mapping[str, str],
        *,
        port: int,
        web: int,
        workers: int,
        edge: bool = False,
    ) -> None:
        self.home = home
        self.url = f"http://{LOOPBACK}:{port}"
        self.env = {
            "DJANGO_SETTINGS_MODULE": "config.settings",
            **env,
            "SECKILL_HOME": str(home.path),
        }
        if not self.settings.get("SECKILL_PUBLIC_URL"):
            self.env["SECKILL_PUBLIC_URL"] = self.url
        self._port, self._web, self._workers = port, web, workers
        self._nginx = nginx.nginx_with_lua() if edge else None
        self._web_port = free_port() if edge else port
        self.web_url = f"http://{LOOPBACK}:{self._web_port}"  # It differs from `url` behind nginx.
        self._supervisors: dict[str, Supervisor] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as starting:
            self._running = starting
            self._lock = starting.enter_context(_lock(self.home))
            require_free(self._port, LOOPBACK)
            self._generate_secrets()
            self._start(self._stores())
            self._prepare()
            if "redis" in self._supervisors:
                give_up_the_disk(self.home, self.settings["REDIS_URL"])
            proxies = self._edge(self._nginx) if self._nginx else []
            self._publish_settings()
            self._start(self.web_programs(self._web_port, self._web) + self.workers(self._workers))
            self._start(proxies)
            self._running = starting.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @property
    def settings(self) -> dict[str, str]:
        return self.home.read() | self.env

    def is_running(self) -> bool:
        return all(supervisor.is_running() for supervisor in self._supervisors.values())

    def pid(self, program: str) -> int:
        return self._supervisors[program].pid(program)

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Run a seckill command against this stack."""
        return subprocess.run([*SECKILL, *arguments], env=self.env, capture_output=True, text=True)

    def web_programs(self, port: int, processes: int) -> list[Program]:
        command = [*SECKILL, "web", "--port", str(port), "--web", str(processes)]
        return [Program("web", command, lambda: _is_ready(port, processes))] if processes else []

    def workers(self, processes: int) -> list[Program]:
        if not processes:
            return []
        worker = (*CELERY, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat")
        programs = [
            Program("worker", [*worker, "-Q", "settlement", "-c", str(processes)]),
            Program("beat", [*CELERY, "beat"]),
        ]
        if self.settings.get("SECKILL_WEBHOOK_URL"):
            programs.append(Program("webhooks", [*worker, "-Q", "webhooks", "-c", "1"]))
        return programs

    def _start(self, programs: list[Program]) -> None:
        if programs:
            supervisor = Supervisor(self.home.directory("logs"), programs, self.env, self._lock)
            self._running.enter_context(supervisor)
            self._supervisors |= {program.name: supervisor for program in programs}

    def _stores(self) -> list[Program]:
        programs, urls = [], {}
        ours = [value for name, value in self.home.read().items() if name.endswith("_PASSWORD")]
        for name, local in (("DATABASE_URL", local_postgres), ("REDIS_URL", local_redis)):
            urls[name] = self.env.get(name, "")
            # A shell that has read settings.env names our own servers, which are not outside ones.
            if not urls[name] or any(password in urls[name] for password in ours):
                self.env.pop(name, None)
                program, urls[name] = local(self.home)
                programs.append(program)
        self.home.update(urls)
        return programs

    def _edge(self, program: Path) -> list[Program]:
        """Prepares nginx, and the settings by which it and the web processes trust each other."""
        settings, folder = self.settings, self.home.directory("nginx")
        self.env["SECKILL_EDGE_SECRET"] = settings["SECKILL_EDGE_SECRET"]
        self.env["SECKILL_TRUSTED_PROXIES"] = (
            f"{LOOPBACK} {settings.get('SECKILL_TRUSTED_PROXIES', '')}"
        )
        text = nginx.shipped_configuration(folder, self._port, [self.web_url], edge=True)
        return [nginx.nginx_program(program, folder, text, self._port)]

    def _publish_settings(self) -> None:
        self._running.callback(self._lock.truncate, 0)
        given = {name: value for name, value in self.env.items() if name.startswith(_SETTINGS)}
        print(json.dumps(given), file=self._lock, flush=True)

    def _generate_secrets(self) -> None:
        fresh = {
            "SECKILL_SECRET_KEY": secrets.token_hex(32),
            "SECKILL_JWT_SECRET": secrets.token_hex(32),
            "SECKILL_EDGE_SECRET": secrets.token_hex(32),
            "SECKILL_PAYMENT_SECRET": new_signing_secret(),
            "SECKILL_WEBHOOK_SECRET": new_signing_secret(),
        }
        given = {name for name, value in (*self.home.read().items(), *self.env.items()) if value}
        if "SECKILL_JWT_PUBLIC_KEY" in given:
            given.add("SECKILL_JWT_SECRET")
        self.home.update({name: value for name, value in fresh.items() if name not in given})

    def _prepare(self) -> None:
        command = [*PYTHON, "seckill.devstack.prepare"]
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        if result.returncode:
            log = self.home.directory("logs") / "prepare.log"
            log.write_text(result.stderr)
            errors = [line for line in result.stderr.splitlines() if line and not line[0].isspace()]
            reason = "".join(errors[-1:])[:300]
            raise StackError(f"The database could not be prepared ({reason}). See {log}.")


def _is_ready(port: int, processes: int) -> bool:
    """Asks many times, because each connection reaches only one of the web processes."""
    url, once = f"http://{LOOPBACK}:{port}/readyz", {"Connection": "close"}
    try:
        with httpx.Client(trust_env=False, verify=False, headers=once) as client:
            return all(client.get(url).is_success for _ in range(8 * processes))
    except httpx.TransportError:
        return False


def _lock(home: Home) -> IO[str]:
    """Takes the home's lock, which is kept until every process has closed the returned file."""
    try:
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        home.lock_file.touch()
        home.lock_file.chmod(0o600)  # It will hold settings.
        lock = home.lock_file.open("a")
    except OSError as error:
        raise StackError(f"{error}. Set SECKILL_HOME to a folder that you own.") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        lock.close()
        raise StackError(
            f"A stack is already running in {home.path}. Stop it, or set another SECKILL_HOME."
        ) from error
    lock.truncate(0)
    return lock
