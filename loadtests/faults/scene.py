"""What a fault can reach: the processes and stores of one throwaway stack, and its crowd."""

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import psutil
import psycopg

from inventory.live.keys import sale_key
from inventory.redis.topology import topology_at
from inventory.redis.url import RedisUrl
from loadtests.faults.crowd import Crowd
from loadtests.redis_groups import Servers
from loadtests.shop import Shop, wait_for
from seckill.devstack.stack import Stack


@dataclass
class Scene:
    stack: Stack
    servers: Servers
    shop: Shop
    sale_id: int
    crowd: Crowd

    def redis_port(self, sale_id: int = 0) -> int:
        shards = topology_at(RedisUrl.parse(self.servers.settings["REDIS_URL"]))
        shards.refresh(max_age_s=0)
        return urlsplit(shards.locate(sale_key(sale_id or self.sale_id))).port or 0

    @property
    def redis(self) -> Any:
        return self.servers.client(self.redis_port())

    def postgres(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.stack.settings["DATABASE_URL"])

    def sql(self, statement: str, *params: object) -> list[Any]:
        with self.postgres() as connection:
            return connection.execute(statement, params).fetchall()

    def family(self, program: str) -> list[psutil.Process]:
        parent = psutil.Process(self.stack.pid(program))
        return [parent, *parent.children(recursive=True)]

    def signal(self, program: str, number: signal.Signals) -> None:
        for process in self.family(program):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def stall_settlement(self) -> psycopg.Connection[Any]:
        """Returns once a worker is inside its transaction. Closing the result lets it go on."""
        connection = self.postgres()
        connection.execute("LOCK orders_order IN SHARE MODE")
        blocked = """SELECT 1 FROM pg_stat_activity
                     WHERE wait_event = 'relation' AND query LIKE 'INSERT INTO orders_order%%'"""
        try:
            wait_for(lambda: self.sql(blocked), 0.5)
        except TimeoutError:  # A cancellation got there first, and holds the sale's row.
            connection.close()
            time.sleep(0.2)
            return self.stall_settlement()
        return connection

    def buyers_noticed(self, since: float) -> str:
        wait_for(lambda: self.crowd.since(since, "unknown"), 5)
        return "buyers got 503 or no answer"
