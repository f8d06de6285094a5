"""Starts two web processes and a worker, of the textbook's shop or of Seckill, on real stores."""

import contextlib
import itertools
import sys
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import httpx
import psycopg
from celery import Celery

from inventory.live.keys import sale_key
from inventory.redis.topology import connect
from loadtests.shop import Shop, wait_for
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.stack import PYTHON, Stack
from seckill.devstack.supervisor import Program, Supervisor


class Site:
    """Each kind of site says how to open a sale, and how to read its orders once all are stored."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self.ports = stack, [free_port(), free_port()]
        self.redis: Any = connect(stack.settings["REDIS_URL"], timeout_s=120)

    def running(self) -> contextlib.AbstractContextManager[object]:
        raise NotImplementedError

    def open_sale(self, stock: int) -> int:
        raise NotImplementedError

    def orders(self, sale: int) -> list[tuple[int, str]]:
        """Returns the ID and the buyer of each order that holds a unit."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        with (
            contextlib.suppress(httpx.TransportError),
            httpx.Client(trust_env=False, verify=False) as client,
        ):
            urls = (f"http://{LOOPBACK}:{port}/readyz" for port in self.ports)
            return all(client.get(url).is_success for url in urls)
        return False

    def _sql(self, statement: Any, *values: object) -> list[Any]:
        with psycopg.connect(self.stack.settings["DATABASE_URL"]) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []

    def _supervisor(self, module: str, others: list[Program], **settings: str) -> Supervisor:
        web = [
            Program(
                f"{module}-{number}",
                ["env", f"LESSON_WORKER={number}", sys.executable, "-Pc", _serving(module, port)],
                self.is_ready,
            )
            for number, port in enumerate(self.ports, start=1)
        ]
        logs = self.stack.home.directory("logs")
        return Supervisor(logs, web + others, self.stack.settings | settings)


class Textbook(Site):
    _sales = itertools.count(1)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._sql(files(__package__).joinpath("schema.sql").read_text())
        command = [*PYTHON, "celery", "-A", "loadtests.lesson.shop", "worker", "--pool=solo"]
        worker = Program("textbook-worker", [*command, "--without-mingle", "--without-gossip"])
        settings = {"DJANGO_SETTINGS_MODULE": "loadtests.lesson.settings"}
        broker = self.stack.settings["REDIS_URL"]
        with (
            self._supervisor("server", [worker], **settings),
            Celery(broker=broker, set_as_current=False, fixups=[]) as self._celery,
        ):
            self.orders(0)  # This waits for the worker, whose start would slow the first crowd.
            yield

    def open_sale(self, stock: int) -> int:
        sale = next(self._sales)
        self._sql("INSERT INTO textbook_stock VALUES (%s, %s, 0)", sale, stock)
        self.redis.set(f"stock:{sale}", stock)
        return sale

    def orders(self, sale: int) -> list[tuple[int, str]]:
        self._celery.send_task("loadtests.lesson.shop.say_done", ["lesson:done"])
        if not self.redis.blpop("lesson:done", 60):
            raise TimeoutError("The worker did not finish its tasks.")
        return self._sql("SELECT id, buyer FROM textbook_order WHERE sale = %s", sale)


class Seckill(Site):
    def running(self) -> Supervisor:
        """Both web processes are told that they are worker 1, which is step 6's first mistake."""
        return self._supervisor("steps.step7_seckill", self.stack.workers(1), SECKILL_ID_WORKER="1")

    def open_sale(self, stock: int) -> int:
        with Shop(f"http://{LOOPBACK}:{self.ports[0]}", self.stack.settings) as shop:
            return shop.create_sale(stock)

    def orders(self, sale: int) -> list[tuple[int, str]]:
        wait_for(lambda: not self.redis.xlen(sale_key(sale, "batches")), 60)
        live = (
            "SELECT id, buyer FROM orders_order WHERE sale_id = %s AND status = 'pending_payment'"
        )
        return self._sql(live, sale)


def _serving(module: str, port: int) -> str:
    return (
        f"import django; django.setup(); from loadtests.lesson.{module} import serve; serve({port})"
    )
