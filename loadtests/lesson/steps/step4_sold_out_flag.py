"""Step 4. Once Redis has said "sold out", remember that in the process, and stop asking."""

from loadtests.lesson.shop import SOLD_OUT, Purchase
from loadtests.lesson.steps import step3_redis_and_celery

sold_out: set[int] = set()  # Each web process has its own, and nothing ever takes a sale out of it.


def buy(purchase: Purchase) -> int | str:
    if purchase.sale in sold_out:
        return SOLD_OUT
    answer = step3_redis_and_celery.buy(purchase)
    if answer == SOLD_OUT:
        sold_out.add(purchase.sale)
    return answer
