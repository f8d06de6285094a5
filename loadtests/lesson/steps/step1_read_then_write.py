"""Step 1. Read the stock, and if a unit is left, write that one more is sold."""

from loadtests.lesson.points import point
from loadtests.lesson.shop import SOLD_OUT, Purchase, insert_order, sql


def buy(purchase: Purchase) -> int | str:
    ((stock, sold),) = sql("SELECT stock, sold FROM textbook_stock WHERE id = %s", purchase.sale)
    if sold >= stock:
        return SOLD_OUT
    point("stock checked")  # Other buyers may buy now, and then `sold` is out of date.
    sql("UPDATE textbook_stock SET sold = %s WHERE id = %s", sold + 1, purchase.sale)
    insert_order(purchase)
    return purchase.order_id
