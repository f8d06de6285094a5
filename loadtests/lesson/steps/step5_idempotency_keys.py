"""Step 5. A buyer sends the same key with each try, and a key that has won gets its first answer.

Looking up each key costs the trip to Redis that the flag had saved. A Bloom filter can save it
again. It is a small set in memory whose "no" is certain, and whose "yes" is sometimes wrong.
"""

import functools

from inventory.live.filters import BloomFilter, key_digest
from loadtests.lesson.shop import SOLD_OUT, Purchase, redis
from loadtests.lesson.steps import step4_sold_out_flag


def buy(purchase: Purchase) -> int | str:
    keys = f"keys:{purchase.sale}"
    if not redis.hsetnx(keys, purchase.key, purchase.order_id):
        return int(redis.hget(keys, purchase.key))
    answer = step4_sold_out_flag.buy(purchase)
    if answer == SOLD_OUT:
        redis.hdel(keys, purchase.key)
    return answer


def buy_trusting_a_yes(purchase: Purchase) -> int | str:
    """This is the wrong use: the filter decides that a request is a repeat."""
    if key_digest(purchase.key) in keys_seen(purchase.sale):
        return "repeated"
    keys_seen(purchase.sale).add_all(key_digest(purchase.key))
    return step4_sold_out_flag.buy(purchase)


def buy_trusting_a_no(purchase: Purchase) -> int | str:
    """This is the right use: the filter decides only that Redis need not be asked."""
    is_over = purchase.sale in step4_sold_out_flag.sold_out
    if is_over and key_digest(purchase.key) not in keys_that_won(purchase.sale):
        return SOLD_OUT
    return buy(purchase)


@functools.cache
def keys_seen(sale: int) -> BloomFilter:
    return BloomFilter(capacity=2000)


@functools.cache
def keys_that_won(sale: int) -> BloomFilter:
    """Nobody wins after the sell-out, so a filter that is filled then has every winner."""
    winners = BloomFilter(capacity=200)
    winners.add_all(b"".join(key_digest(key) for key in redis.hkeys(f"keys:{sale}")))
    return winners
