"""A buyer lists their own entries over all sales."""

from inventory.common.ids import MAX_ID
from seckill.features.raffles.listing import list_own_entries
from seckill.gate.orders import PAGE_SIZE
from tests.entries import draw, enter, entry_of, raffle
from tests.support import code


def listed(shop, buyer, url="/api/v1/entries"):
    return shop.get(url, headers=shop.as_buyer(buyer))


def test_the_list_has_a_buyers_last_entry_in_each_sale_and_nobody_elses(shop):
    won, changed, left = (
        raffle(shop, 1),
        *(shop.create_sale({"S": 0, "L": 0}, waiting_list=True) for _ in range(2)),
    )
    enter(shop, won, "ann")
    draw(won)
    enter(shop, changed, "bob", sku="L")
    for sale in (changed, left):
        enter(shop, sale, "ann", sku="S")
        enter(shop, sale, "ann", sku="L")
    shop.entry("DELETE", left, "ann")
    own = [entry_of(shop, sale, "ann") for sale in (changed, won)]
    assert listed(shop, "ann").json() == {"results": own, "next": None}
    assert [(each["state"], each["position"]) for each in own] == [("waiting", 2), ("won", None)]
    assert listed(shop, "cat").json() == {"results": [], "next": None}
    pages = list_own_entries([(buyer, MAX_ID) for buyer in ("bob", "ann", "cat", "ann")], size=1)
    assert [[each.position for each in page.entries] for page in pages] == [[1], [2], [], [2]]
    assert [bool(page.cursor) for page in pages] == [False, True, False, True]


def test_the_list_is_paged_and_needs_a_token(shop):
    sales = [raffle(shop, 1) for _ in range(PAGE_SIZE + 1)]
    for sale in sales:
        enter(shop, sale, "ann")
    first = listed(shop, "ann").json()
    last = listed(shop, "ann", first["next"]).json()
    assert [each["sale"] for each in first["results"] + last["results"]] == sales[::-1]
    assert (len(last["results"]), last["next"]) == (1, None)
    for cursor in ("x", "-1", "9" * 30):
        assert code(listed(shop, "ann", f"/api/v1/entries?cursor={cursor}")) == "invalid_request"
    assert code(shop.get("/api/v1/entries")) == "unauthenticated"
