"""What every step's shop has: PostgreSQL with the two tables of schema.sql, Redis, and Celery."""

import os
from typing import Any, NamedTuple

from celery import Celery
from django.db import connection, transaction
from redis import Redis

SOLD_OUT = "sold_out"

redis: Any = Redis.from_url(os.environ["REDIS_URL"], decode_responses=True)
app = Celery("textbook", include=["loadtests.lesson.steps.step3_redis_and_celery"])
app.config_from_object("django.conf:settings", namespace="CELERY")


class Purchase(NamedTuple):
    sale: int
    buyer: str
    key: str
    order_id: int  # The order gets this ID if the purchase wins.


def sql(statement: str, *values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def insert_order(purchase: Purchase) -> None:
    order = purchase.order_id, purchase.sale, purchase.buyer
    sql("INSERT INTO textbook_order (id, sale, buyer) VALUES (%s, %s, %s)", *order)


def cancel(order_id: int) -> None:
    """The order's unit goes back to both counters."""
    with transaction.atomic():
        ((sale,),) = sql("DELETE FROM textbook_order WHERE id = %s RETURNING sale", order_id)
        sql("UPDATE textbook_stock SET sold = sold - 1 WHERE id = %s", sale)
    redis.incr(f"stock:{sale}")


@app.task
def say_done(key: str) -> None:
    """One worker takes the tasks in turn, so every earlier task has ended when this one runs."""
    redis.rpush(key, "done")
