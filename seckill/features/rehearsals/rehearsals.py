"""A rehearsal is a hidden sale, on which an operator tries their own installation with a crowd.

Its units are free, so no order of it can reach a payment provider. It is a presale for tokens that
only Seckill issues, so no real buyer can take part. The outbox and every list leave it out. It is
removed with all its orders when the operator has finished, or else by beat once it has ended.
"""

from datetime import timedelta

from django.db import connection

from inventory.database import database_now
from inventory.journal import links
from inventory.live import state
from inventory.locks import bounded_transaction, locked_sale, skipping_on_trouble
from inventory.models import Goods, Sale
from orders.models import Holding, Order
from seckill.operating import sales

REQUIREMENT = {"name": "seckill_rehearsal", "value": "yes"}
LIFETIME = timedelta(minutes=10)


@bounded_transaction()
def start_rehearsal(*, stock: int, starts_in_seconds: int) -> Sale:
    now = database_now()
    sale = sales.create_sale(
        values={
            "goods": Goods.objects.create(name="Rehearsal"),
            "price": 0,
            "currency": "USD",
            "stock": stock,
            "starts_at": now + timedelta(seconds=starts_in_seconds),
            "ends_at": now + LIFETIME,
            "required_claim": REQUIREMENT,
        }
    )
    Sale.objects.filter(pk=sale.pk).update(is_rehearsal=True, announced="ended")
    return sale


def remove_rehearsal(*, sale_id: int) -> None:
    with locked_sale(sale_id) as sale, connection.cursor() as cursor:
        links.end_chain(sale_id)
        for model in (Holding, Order):  # The ORM would first load each row.
            cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE sale_id = %s", [sale_id])
        sale.delete()
        Goods.objects.filter(pk=sale.goods_id, sales=None).delete()
        state.drop(sale_id)  # This comes last, since no rollback undoes it.


def clean_up_rehearsals() -> None:
    for sale in Sale.objects.filter(is_rehearsal=True, ends_at__lt=database_now()):
        with skipping_on_trouble("rehearsals", sale.pk):
            remove_rehearsal(sale_id=sale.pk)
