"""Plain SQL, which spares the baseline the ORM's cost."""

from celery import Celery
from django.db import connection

app = Celery("textbook")
app.config_from_object("django.conf:settings", namespace="CELERY")


def take_unit(sale_id: int) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE textbook_stock SET sale = sale + 1 WHERE id = %s AND sale < stock", [sale_id]
        )
        return cursor.rowcount == 1


@app.task
def update_stock(sale_id: int, order_id: int, buyer: str) -> None:
    if take_unit(sale_id):
        insert_order.delay(sale_id, order_id, buyer)


@app.task
def insert_order(sale_id: int, order_id: int, buyer: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO textbook_order (id, stock_id, buyer) VALUES (%s, %s, %s)",
            [order_id, sale_id, buyer],
        )
