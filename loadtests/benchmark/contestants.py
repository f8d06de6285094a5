"""What wrk is aimed at. Each can open a sale, run its workers and count its orders."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import psutil
import psycopg

from inventory.redis.topology import connect
from loadtests.benchmark.wrk import Wrk
from loadtests.redis_groups import servers
from loadtests.shop import Shop, throwaway_stack, wait_for
from seckill.devstack.nginx import fetched_nginx, listens, nginx_program
from seckill.devstack.ports import LOOPBACK, free_port
from seckill.devstack.stack import PYTHON, Stack
from seckill.devstack.supervisor import Program, Supervisor

TEXTBOOK = "loadtests.benchmark.textbook"
WSGI_SERVER = ("granian", "--interface=wsgi", "--blocking-threads=1", "--backpressure=1024")
ASGI_SERVERS = {
    "Granian": ("granian", "--interface=asgi", "--loop=uvloop", "--backpressure=16384"),
    "uvicorn": (
        "uvicorn",
        "--loop=uvloop",
        "--http=httptools",
        "--no-access-log",
        "--no-proxy-headers",
    ),
}
_CLAIMS = "SELECT coalesce(sum(size), 0) FROM inventory_link WHERE sale_id = %s"
PEER_NEEDS = "nginx-light libnginx-mod-http-lua lua-nginx-redis lua-cjson"
QUICK_SHOP = """
pid nginx.pid;
events { worker_connections 1024; }
http {
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server { listen %s:%d; location / { return 204; } }
}"""


class Seckill:
    route = "purchases"

    def __init__(self, stack: Stack, shop: Shop, postgres: psycopg.Connection[Any]) -> None:
        self.stack, self.shop, self.postgres, self.url = stack, shop, postgres, stack.url
        self.redis: Any = connect(stack.settings["REDIS_URL"])
        self.open_sale = shop.create_sale

    def count(self, sql: str, *params: object) -> int:
        return self.postgres.execute(sql, params).fetchall()[0][0]

    def stored(self, sale_id: int) -> int:
        return self.count("SELECT count(*) FROM orders_order WHERE sale_id = %s", sale_id)

    def claims(self, sale_id: int) -> int:
        return self.count(_CLAIMS, sale_id)

    def is_drained(self, sale_id: int) -> bool:
        return not self.claims(sale_id)

    def discard(self, sale_id: int) -> None:
        """So that no worker spends later rounds on its claims."""
        self.postgres.execute("DELETE FROM inventory_link WHERE sale_id = %s", [sale_id])
        self.postgres.execute("VACUUM inventory_link")  # Or it would run in a rival's turn.
        self.shop.operate("DELETE", f"sales/{sale_id}").raise_for_status()

    def undelivered(self) -> int:
        return self.count(
            """SELECT (SELECT count(*) FROM orders_eventbatch)
                   + (SELECT count(*) FROM orders_event WHERE state = 'pending')"""
        )

    def used_memory(self) -> int:
        """Of data alone, once the rate counters have expired."""
        wait_for(
            lambda: self.redis.info("keyspace").get("db0", {}).get("expires", 0) < 100, every=0.5
        )
        return self.redis.info("memory")["used_memory"]

    def web_process(self) -> psutil.Process:
        """The largest child of `seckill web`, which is the one that serves."""
        children = psutil.Process(self.stack.pid("web")).children()
        return max(children, key=lambda child: child.memory_info().rss)

    def script_calls(self) -> int:
        stats = self.redis.info("commandstats")
        return sum(stats.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("eval", "evalsha"))

    @contextlib.contextmanager
    def working(self, *, webhooks: bool = True) -> Iterator[Supervisor]:
        logs = self.stack.home.directory("logs")
        programs = [each for each in self.stack.workers(2) if webhooks or each.name != "webhooks"]
        with Supervisor(logs, programs, self.stack.env) as supervisor:
            # Beat would settle it too. Only the worker empties the broker's queue.
            sale_id = self.open_sale(1)
            wait_for(lambda: self.shop.buy(sale_id, "first", "first").is_success, 120)
            wait_for(lambda: self.stored(sale_id) and not self.redis.llen("settlement"), 120)
            yield supervisor


class Textbook:
    route = "purchases"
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
        return self._seckill.count("SELECT count(*) FROM textbook_order WHERE sale = %s", sale_id)

    def is_drained(self, sale_id: int) -> bool:
        return not self._redis.llen("celery")

    def working(self) -> Supervisor:
        command = [*PYTHON, "celery", "-A", "loadtests.lesson.shop", "worker", "-c", "2"]
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        logs = self._seckill.stack.home.directory("logs")
        return Supervisor(logs, [Program("textbook-worker", command + quiet)], self._env)


class PostgresAlone(Textbook):
    route = "direct"


class SkipLocked:
    route = "purchases"
    _sale_ids = itertools.count(1)

    def __init__(self, seckill: Seckill, url: str) -> None:
        self._seckill, self.url = seckill, url

    def open_sale(self, stock: int) -> int:
        """It starts from fresh tables with good statistics, which is its best case."""
        sale_id, execute = next(self._sale_ids), self._seckill.postgres.execute
        execute("TRUNCATE rival_unit")
        execute("INSERT INTO rival_unit SELECT %s, generate_series(1, %s)", (sale_id, stock))
        execute("VACUUM ANALYZE rival_unit")
        return sale_id

    def stored(self, sale_id: int) -> int:
        return self._seckill.count("SELECT count(*) FROM rival_order WHERE sale = %s", sale_id)

    def is_drained(self, sale_id: int) -> bool:
        return True


@contextlib.contextmanager
def skip_locked(ours: Seckill, server: str) -> Iterator[SkipLocked]:
    """On Seckill's PostgreSQL."""
    with _asgi_server(ours, server, "loadtests.benchmark.skip_locked:application") as url:
        yield SkipLocked(ours, url)


@contextlib.contextmanager
def seckill(secret: str, *, web: int = 1, **settings: str) -> Iterator[Seckill]:
    """On its defaults. Its workers run only within `working`."""
    with (
        throwaway_stack(
            web=web, workers=0, edge=False, SECKILL_JWT_SECRET=secret, **settings
        ) as stack,
        Shop(stack.url, stack.settings) as shop,
        psycopg.connect(stack.settings["DATABASE_URL"], autocommit=True) as postgres,
    ):
        yield Seckill(stack, shop, postgres)


@contextlib.contextmanager
def on_asgi_server(ours: Seckill, name: str) -> Iterator[str]:
    """Yields the URL of the same application and stores, served by another HTTP server."""
    with _asgi_server(ours, name, "config.asgi:application") as url:
        wait_for(lambda: ours.shop.get(f"{url}/readyz").is_success, 60, every=0.2)
        yield url


@contextlib.contextmanager
def _asgi_server(ours: Seckill, name: str, application: str) -> Iterator[str]:
    port, logs = free_port(), ours.stack.home.directory("logs")
    command = [*PYTHON, *ASGI_SERVERS[name], f"--port={port}", application]
    env = ours.stack.settings
    with Supervisor(logs, [Program(name, command, lambda: listens(port))], env):
        yield f"http://{LOOPBACK}:{port}"


class Peer:
    route = "purchases"
    _sale_ids = itertools.count(1)

    def __init__(self, url: str, redis_url: str) -> None:
        self.url = url
        self._redis: Any = connect(redis_url)

    def open_sale(self, stock: int) -> int:
        sale_id = next(self._sale_ids)
        self._redis.set(f"stock:{sale_id}", stock)
        return sale_id

    def claims(self, sale_id: int) -> int:
        return self._redis.xlen(f"stock:{sale_id}:claims")

    def discard(self, sale_id: int) -> None:
        self._redis.delete(*self._redis.keys(f"stock:{sale_id}:*"))


@contextlib.contextmanager
def peer(wrk: Wrk, *, pool: int = 256) -> Iterator[Peer]:
    """nginx with Lua, on a Redis of its own that syncs to its disk before each answer.

    It keeps `pool` connections to Redis, which must be at least as many as the load has.
    """
    if not Path("/usr/lib/nginx/modules/ngx_http_lua_module.so").exists():
        raise SystemExit(f"The peer needs these Debian packages: {PEER_NEEDS}")
    port, text = free_port(), Path(__file__).with_name("peer.conf").read_text()
    with servers() as group, tempfile.TemporaryDirectory(prefix="seckill-") as folder:
        (redis_port,) = group.start(["appendonly yes", "appendfsync always", 'save ""'])
        secrets = {"secret": wrk.secret, "password": group.password}
        for name, value in {
            "redis_port": redis_port,
            "port": port,
            "pool": pool,
            **secrets,
        }.items():
            text = text.replace(f"@{name}", str(value))
        Path(folder, "peer.conf").write_text(text)
        command = ["/usr/sbin/nginx", "-p", folder, "-e", "stderr", "-c", "peer.conf"]
        with Supervisor(Path(folder), [Program("peer", command, lambda: listens(port))]):
            yield Peer(f"http://{LOOPBACK}:{port}", group.url(redis_port))


@contextlib.contextmanager
def quick_shop(wrk: Wrk) -> Iterator[str]:
    """A webhook URL that answers at once, from the load's core."""
    port = free_port()
    with contextlib.ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="seckill-")))
        with wrk.on_its_core():
            program = nginx_program(fetched_nginx(), folder, QUICK_SHOP % (LOOPBACK, port), port)
            running.enter_context(Supervisor(folder, [program]))
        yield f"http://{LOOPBACK}:{port}/"


@contextlib.contextmanager
def baselines(ours: Seckill) -> Iterator[tuple[Textbook, PostgresAlone]]:
    """On Seckill's PostgreSQL, and a Redis of their own."""
    ours.postgres.execute(files("loadtests.lesson").joinpath("schema.sql").read_bytes())
    port, logs = free_port(), ours.stack.home.directory("logs")
    with servers() as group:
        (redis_port,) = group.start(["appendonly yes", "appendfsync everysec", 'save ""'])
        env = ours.stack.settings | {
            "DJANGO_SETTINGS_MODULE": f"{TEXTBOOK}.settings",
            "REDIS_URL": group.url(redis_port),
        }
        server = [*PYTHON, *WSGI_SERVER, "--factory", "django.core.wsgi:get_wsgi_application"]
        program = Program("textbook", [*server, f"--port={port}"], lambda: listens(port))
        with Supervisor(logs, [program], env):
            url = f"http://{LOOPBACK}:{port}"
            yield Textbook(ours, url, env), PostgresAlone(ours, url, env)
