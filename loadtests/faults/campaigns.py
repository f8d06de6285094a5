"""The fault in which the same buyers race for a campaign's sales while Redis goes back in time."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor, wait

from inventory.live.keys import campaign_key
from loadtests.faults.crowd import Attempt, Crowd
from loadtests.faults.older_copies import BEAT_STANDS_STILL_S, restart_on_the_snapshot, snapshot
from loadtests.faults.scene import Scene

BUYERS = 12
SALES = 4


def race_across_a_rollback(scene: Scene) -> str:
    """Half of the buyers win after the copy is taken. Then all race again, and meet that copy."""
    campaign = scene.shop.create_campaign(1)
    sales = [scene.open_side_sale(BUYERS, campaign=campaign) for _ in range(SALES)]
    buyers = [f"racer-{number}" for number in range(BUYERS)]
    with snapshot(scene), ThreadPoolExecutor(BUYERS * SALES) as pool:
        for sale in sales:  # A sale may lose every race, and must still have an order to judge.
            sale.buy(f"alone-{sale.sale_id}", "first")
        for each in _race(pool, sales, buyers[::2], "first"):
            each.result()
        scene.restart_web()  # The new processes know no head, so only PostgreSQL can refuse them.
        with scene.frozen("beat"):
            restart_on_the_snapshot(scene)
            if scene.redis.hlen(campaign_key(-campaign, "held")) != 1:
                raise TimeoutError("The campaign was rebuilt before its buyers came.")
            racing = _race(pool, sales, buyers, "second")
            wait(racing, BEAT_STANDS_STILL_S)
        for each in racing:
            each.result()
    wins = {(seen.buyer, seen.detail) for sale in sales for seen in sale.since(0, "won")}
    won = Counter(buyer for buyer, _ in wins)
    if wrong := sum(won[buyer] != 1 for buyer in buyers):
        scene.findings.append(f"{wrong} buyers did not win exactly the campaign's limit")
    return "winners raced again at a copy in which they held nothing"


def _race(
    pool: ThreadPoolExecutor, sales: list[Crowd], buyers: list[str], key: str
) -> list[Future[Attempt]]:
    return [pool.submit(sale.buy, buyer, key) for buyer in buyers for sale in sales]
