"""What wrk is aimed at. Each can open a sale, run its workers and count its orders."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg

from inventory.live.keys import sale_key
from inventory.redis.topology import connect
from loadtests.nginx import listens, nginx_program
from loadtests.redis_groups import servers
from loadtests.shop import Shop, throwaway_stack, wait_for
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.stack import PYTHON, Stack
from seckill.devstack.supervisor import Program, Supervisor

TEXTBOOK = "loadtests.benchmark.textbook"
WSGI_SERVER = ("granian", "--interface=wsgi", "--blocking-threads=1", "--backpressure=1024")
FIXED_ANSWER = """
pid nginx.pid;
events { worker_connections 1024; }
http {
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {
        listen %s:%d;
        location / { return 202 '{"order_id":"261234567890123456","state":"queued"}'; }
        location = /healthz { return 405; }
    }
}"""


class Seckill:
    route = "POST purchases"

    def __init__(self, stack: Stack, shop: Shop, postgres: psycopg.Connection[Any]) -> None:
        self.stack, self.shop, self.postgres, self.url = stack, shop, postgres, stack.url
        self.redis: Any = connect(stack.settings["REDIS_URL"])
        self.open_sale = shop.create_sale

    def count(self, sql: str, *params: object) -> int:
        return self.postgres.execute(sql, params).fetchall()[0][0]

    def stored(self, sale_id: int) -> int:
        return self.count("SELECT count(*) FROM orders_order WHERE sale_id = %s", sale_id)

    def is_drained(self, sale_id: int) -> bool:
        return not self.redis.xlen(sale_key(sale_id, "claims"))

    def used_memory(self) -> int:
        """Of data alone, once the rate counters have expired."""
        wait_for(
            lambda: self.redis.info("keyspace").get("db0", {}).get("expires", 0) < 100, every=0.5
        )
        return self.redis.info("memory")["used_memory"]

    def script_calls(self) -> int:
        stats = self.redis.info("commandstats")
        return sum(stats.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("eval", "evalsha"))

    @contextlib.contextmanager
    def working(self) -> Iterator[Supervisor]:
        logs = self.stack.home.directory("logs")
        with Supervisor(logs, self.stack.workers(2), self.stack.env) as supervisor:
            # Beat would settle it too. Only the worker empties the broker's queue.
            sale_id = self.open_sale(1)
            wait_for(lambda: self.shop.buy(sale_id, "first", "first").is_success, 120)
            wait_for(lambda: self.stored(sale_id) and not self.redis.llen("settlement"), 120)
            yield supervisor


class Textbook:
    route = "POST purchases"
    _sale_ids = itertools.count(1)

    def __init__(self, seckill: Seckill, url: str, env: dict[str, str]) -> None:
        self._seckill, self.url, self._env = seckill, url, env
        self._redis = connect(env["REDIS_URL"])

    def open_sale(self, stock: int) -> int:
        sale_id = next(self._sale_ids)
        self._seckill.postgres.execute(
            "INSERT INTO textbook_stock VALUES (%s, %s, 0)", (sale_id, stock)
        )
        self._redis.set(f"stock:{sale_id}", stock)
        return sale_id

    def stored(self, sale_id: int) -> int:
        return self._seckill.count(
            "SELECT count(*) FROM textbook_order WHERE stock_id = %s", sale_id
        )

    def is_drained(self, sale_id: int) -> bool:
        return not self._redis.llen("celery")

    def working(self) -> Supervisor:
        command = [*PYTHON, "celery", "-A", f"{TEXTBOOK}.orders", "worker", "-c", "2"]
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        logs = self._seckill.stack.home.directory("logs")
        return Supervisor(logs, [Program("textbook-worker", command + quiet)], self._env)


class PostgresAlone(Textbook):
    route = "POST direct"


@contextlib.contextmanager
def seckill(secret: str, **settings: str) -> Iterator[Seckill]:
    """On its defaults, with one web process. Its workers run only within `working`."""
    with (
        throwaway_stack(web=1, workers=0, SECKILL_JWT_SECRET=secret, **settings) as stack,
        Shop(stack.url, stack.settings) as shop,
        psycopg.connect(stack.settings["DATABASE_URL"], autocommit=True) as postgres,
    ):
        yield Seckill(stack, shop, postgres)


@contextlib.contextmanager
def rivals(ours: Seckill) -> Iterator[tuple[Textbook, PostgresAlone, str]]:
    """The two baselines, on Seckill's PostgreSQL and a Redis of their own, and nginx's URL."""
    ours.postgres.execute(Path(__file__).with_name("textbook").joinpath("schema.sql").read_bytes())
    port, nginx_port, logs = free_port(), free_port(), ours.stack.home.directory("logs")
    with servers() as group:
        (redis_port,) = group.start(["appendonly yes", "appendfsync everysec", 'save ""'])
        env = ours.stack.settings | {
            "DJANGO_SETTINGS_MODULE": f"{TEXTBOOK}.settings",
            "REDIS_URL": group.url(redis_port),
        }
        server = [*PYTHON, *WSGI_SERVER, "--factory", "django.core.wsgi:get_wsgi_application"]
        programs = [
            Program("textbook", [*server, f"--port={port}"], lambda: listens(port)),
            nginx_program(logs, FIXED_ANSWER % (LOOPBACK, nginx_port), nginx_port),
        ]
        with Supervisor(logs, programs, env):
            url = f"http://{LOOPBACK}:{port}"
            nginx_url = f"http://{LOOPBACK}:{nginx_port}"
            yield Textbook(ours, url, env), PostgresAlone(ours, url, env), nginx_url
