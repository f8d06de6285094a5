"""Step 3. Count the stock down in Redis, and let a Celery worker do step 2 for the winners."""

from typing import Any

from loadtests.lesson.points import point
from loadtests.lesson.shop import SOLD_OUT, Purchase, app, redis
from loadtests.lesson.steps import step2_guarded_update


def buy(purchase: Purchase) -> int | str:
    if redis.decr(f"stock:{purchase.sale}") < 0:
        # A loser gives back what they took. At -2,900, one returned unit would change nothing.
        redis.incr(f"stock:{purchase.sale}")
        return SOLD_OUT
    point("stock checked")  # Redis has given the unit away, and only this process knows to whom.
    store_order.delay(*purchase)
    return purchase.order_id


@app.task
def store_order(*purchase: Any) -> None:
    step2_guarded_update.buy(Purchase(*purchase))
