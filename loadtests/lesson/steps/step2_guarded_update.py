"""Step 2. Let one statement check the stock and take the unit, so that nobody comes between."""

from django.db import transaction

from loadtests.lesson.points import point
from loadtests.lesson.shop import SOLD_OUT, Purchase, insert_order, sql

TAKE_A_UNIT = "UPDATE textbook_stock SET sold = sold + 1 WHERE id = %s AND sold < stock RETURNING 1"


def buy(purchase: Purchase) -> int | str:
    with transaction.atomic():
        if not sql(TAKE_A_UNIT, purchase.sale):
            return SOLD_OUT
        point("stock checked")  # The row stays locked until the commit, and all others wait for it.
        insert_order(purchase)
    return purchase.order_id
