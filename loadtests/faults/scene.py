"""What a fault can reach: the processes and stores of one throwaway stack, and its crowds."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx
import psutil
import psycopg
from redis import RedisError

from inventory.live.keys import sale_key
from inventory.redis.topology import topology_at
from inventory.redis.url import RedisUrl
from loadtests.faults.crowd import Crowd
from loadtests.faults.entrants import Joined
from loadtests.redis_groups import Servers
from loadtests.shop import Shop, wait_for
from loadtests.stand_ins.base import StandIn
from loadtests.webhook_endpoint import WebhookEndpoint
from seckill.devstack.stack import Stack

PROMISED_RECOVERY_S = 30
OUTAGE_S = 2
PAYMENT_WINDOW_S = 2
OVERDUE = "SELECT 1 FROM orders_order WHERE status = 'pending_payment' AND pay_by < now() - %s"
CLAIMS = "SELECT 1 FROM inventory_link WHERE kind = 'purchases'"
MARKED = "SELECT 1 FROM inventory_link WHERE reason <> ''"
SALES_ROW = "SELECT FROM inventory_sale WHERE id = %s FOR NO KEY UPDATE"
HEADS_ROW = "SELECT FROM inventory_head WHERE chain = %s FOR UPDATE"
STALLED = """SELECT host(client_addr), client_port FROM pg_stat_activity
             WHERE wait_event = 'relation' AND query ~ 'INSERT INTO orders_order'
               AND query ~ '''purchase'''"""  # Beat's offers insert orders too.


@dataclass
class Scene:
    stack: Stack
    servers: Servers
    shop: Shop
    endpoint: WebhookEndpoint
    provider: StandIn
    crowd: Crowd  # At the last units.
    room: Crowd  # In a waiting room.
    bystanders: Crowd  # In a sale with plenty.
    joined: list[Joined]  # On the waiting list for the last units.
    side_sales: list[Crowd] = field(default_factory=list)  # A fault sends their buyers itself.
    findings: list[str] = field(default_factory=list)  # A fault may check a sale of its own.
    excused: tuple[str, ...] = ()  # The audit's findings that this fault is allowed to cause.
    recovery_s: int = PROMISED_RECOVERY_S

    @property
    def sale_id(self) -> int:
        return self.crowd.sale_id

    @property
    def crowds(self) -> list[Crowd]:
        return [self.crowd, self.room, self.bystanders]

    def open_side_sale(self, stock: int | Mapping[str, int], **terms: Any) -> Crowd:
        """The sale is judged with the others. Its orders keep their units until then."""
        self.side_sales.append(Crowd(self.shop, self.shop.create_sale(stock, **terms), seed=0))
        return self.side_sales[-1]

    def redis_port(self) -> int:
        shards = topology_at(RedisUrl.parse(self.servers.settings["REDIS_URL"]))
        shards.refresh(max_age_s=0)
        return urlsplit(shards.locate(sale_key(self.sale_id))).port or 0

    @property
    def redis(self) -> Any:
        return self.servers.client(self.redis_port())

    def postgres(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.stack.settings["DATABASE_URL"])

    def sql(self, statement: str, *params: object) -> list[Any]:
        with self.postgres() as connection:
            return connection.execute(statement, params).fetchall()

    @contextlib.contextmanager
    def holding(self, statement: str, *params: object) -> Iterator[None]:
        with self.postgres() as holder:
            holder.execute(statement, params)
            yield

    def tail(self, sale_id: int) -> list[str]:
        """Returns the kinds of the links that the sale has in Redis, and not yet in PostgreSQL."""
        lines = self.redis.lrange(sale_key(sale_id, "tail"), 0, -1)
        links, head = [line.decode().split("\t") for line in lines], self._head(sale_id)
        return [kind for number, _id, _parent, kind, *_ in links if int(number) > head]

    def is_behind(self, server: Any, sale_id: int) -> bool:
        """Says whether this Redis has the sale, but lacks a link that PostgreSQL has committed."""
        head = self._head(sale_id)
        is_loaded, number = server.hmget(sale_key(sale_id), "loaded", "number")
        return bool(is_loaded) and int(number) < head

    def _head(self, sale_id: int) -> int:
        return self.sql("SELECT number FROM inventory_head WHERE chain = %s", sale_id)[0][0]

    def family(self, program: str) -> list[psutil.Process]:
        parent = psutil.Process(self.stack.pid(program))
        return [parent, *parent.children(recursive=True)]

    def signal(self, program: str, number: signal.Signals) -> None:
        for process in self.family(program):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    @contextlib.contextmanager
    def frozen(self, program: str) -> Iterator[None]:
        self.signal(program, signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(program, signal.SIGCONT)

    def wait_for_web(self) -> None:
        def is_ready() -> bool:
            with contextlib.suppress(httpx.TransportError):
                return self.shop.get(f"{self.stack.web_url}/readyz").is_success
            return False

        wait_for(is_ready, every=0.1)

    def restart_web(self) -> None:
        self.signal("web", signal.SIGKILL)
        self.wait_for_web()

    def restart_redis(self) -> int:
        """Kills Redis, and returns how many keys its successor has read from the disk."""
        port = self.redis_port()
        killed = self.servers.pid(port)
        os.kill(killed, signal.SIGKILL)

        def successor() -> dict[str, Any]:
            with contextlib.suppress(RedisError):
                info = self.servers.client(port).info()
                if info["process_id"] != killed and not info["loading"]:
                    return info
            return {}

        return wait_for(successor)["rdb_last_load_keys_loaded"]

    def stall_settlement(self) -> psycopg.Connection[Any]:
        """Returns once a worker is inside its transaction. Closing the result lets it go on."""
        for _ in range(30):
            connection = self.postgres()
            connection.execute("LOCK orders_order IN SHARE MODE")
            with contextlib.suppress(TimeoutError):
                wait_for(lambda: self.sql(STALLED), 1)
                return connection
            connection.close()  # A cancellation got there first, and has locked the sale's row.
            time.sleep(0.2)
        raise TimeoutError("No worker was seen to store an order.")

    def buyers_noticed(self, since: float) -> str:
        wait_for(lambda: any(crowd.since(since, "unknown") for crowd in self.crowds), 10)
        return "buyers got 503 or no answer"

    def has_new_order(self, crowd: Crowd, since: float) -> bool:
        known = {seen.detail for seen in crowd.history if seen.at < since}
        fresh = [int(win.detail) for win in crowd.since(since, "won") if win.detail not in known]
        return bool(self.sql("SELECT 1 FROM orders_order WHERE id = ANY(%s)", fresh))

    def bystanders_go_on(self, since: float) -> None:
        """Returns once their sale has had a new order and a payment applied."""

        def has_paid() -> bool:
            return any(p.at > since and p.state == "applied" for p in self.bystanders.payments)

        wait_for(lambda: self.has_new_order(self.bystanders, since) and has_paid(), 15, every=0.1)

    def put_away(self, sale_id: int) -> None:
        """So that the sweeps and audits of later runs pass it by."""
        archive = "UPDATE inventory_sale SET archived_at = now(), finished_at = now() WHERE id = %s"
        self.sql(f"{archive} RETURNING id", sale_id)
