import pytest

from inventory.models import Sale
from orders.models import Entry, Order
from orders.outbox import announce_starts_and_ends
from seckill.features.privacy.erasure import erase_buyer
from seckill.features.raffles.draw import draw_raffles
from seckill.features.raffles.jobs import make_offers
from seckill.operating.report import sale_report
from tests import support
from tests.entries import (
    draw,
    enter,
    entry_of,
    holders,
    make_due,
    published,
    raffle,
    refusal,
    states,
)
from tests.support import assert_sound, code, events, later


def by_place(shop, sale, buyers):
    places = {each["id"]: each["place"] for each in published(shop, sale)["entries"]}
    return sorted(buyers, key=lambda buyer: places[entry_of(shop, sale, buyer)["id"]])


def test_the_first_drawn_win_and_what_they_leave_passes_to_the_next(shop):
    sale = raffle(shop, 2)
    assert {enter(shop, sale, buyer)["state"] for buyer in "abcde"} == {"entered"}
    make_offers()
    assert (holders(sale), code(shop.get(f"/api/v1/sales/{sale}/draw"))) == ([], "not_found")
    assert shop.sale(sale)["seed"] is None
    draw(sale)
    line = by_place(shop, sale, "abcde")
    assert holders(sale) == sorted(line[:2])
    assert enter(shop, sale, "late")["position"] == 4
    assert [entry_of(shop, sale, buyer)["position"] for buyer in line] == [None, None, 1, 2, 3]
    assert code(shop.entry("DELETE", sale, line[2])) == 204
    order = shop.cancel(line[0], entry_of(shop, sale, line[0])["order_id"]).json()
    make_offers()
    assert order["source"] == "raffle"
    assert states(shop, sale, line) == ["lapsed", "won", None, "won", "waiting"]
    assert enter(shop, sale, line[0])["state"] == "lapsed"  # A raffle gives one chance.
    assert entry_of(shop, sale, "late")["position"] == 2
    assert_sound(sale)


def test_nobody_buys_past_the_entries_not_even_what_is_left_over(shop):
    sale = raffle(shop, 3)
    enter(shop, sale, "a")
    ticket = f"/api/v1/sales/{sale}/tickets"
    for _ in ("before the draw", "after it"):
        assert code(shop.buy(sale, "quick", "k")) == "forbidden"
        assert code(shop.post(ticket, headers=shop.as_buyer("quick"))) == "forbidden"
        draw(sale)
    enter(shop, sale, "late")
    make_offers()
    assert (holders(sale), support.left(sale)) == (["a", "late"], 1)
    assert_sound(sale)


def test_an_entry_may_change_until_the_list_closes_even_if_beat_is_late(shop):
    sale = raffle(shop, {"S": 1, "L": 2}, per_buyer_limit=2)
    first = enter(shop, sale, "a", sku="S")
    changed = enter(shop, sale, "a", sku="l", quantity=2)
    assert changed == first | {"sku": "L", "quantity": 2} == entry_of(shop, sale, "a")
    assert refusal(shop, sale, "a", sku="L", quantity=3) == "limit_reached"
    enter(shop, sale, "b", sku="S")
    assert code(shop.entry("DELETE", sale, "b")) == 204
    make_due(sale)
    assert (
        refusal(shop, sale, "a", sku="S")
        == code(shop.entry("DELETE", sale, "a"))
        == "invalid_transition"
    )
    assert enter(shop, sale, "b", sku="L")["state"] == "waiting"
    make_offers()
    assert holders(sale) == []
    draw(sale)
    assert ([each["id"] for each in published(shop, sale)["entries"]], holders(sale)) == (
        [first["id"]],
        ["a"],
    )


def test_a_crowd_of_double_clicks_on_two_gates_gives_each_buyer_one_entry(shop, other_shop):
    sale = raffle(shop, 1)
    clicks = [
        lambda gate=gate, buyer=buyer: enter(gate, sale, buyer)["id"]
        for buyer in "abcde"
        for gate in (shop, shop, other_shop)
    ]
    assert len(set(support.at_once(*clicks))) == Entry.objects.count() == 5


def test_a_pause_or_a_new_time_postpones_the_draw_but_only_until_the_list_closes(shop):
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    shop.operate("POST", f"sales/{sale}/pause")
    draw(sale)
    move = {"draw_at": later(minutes=90).isoformat()}
    assert code(shop.operate("PATCH", f"sales/{sale}", move)) == 200
    shop.operate("POST", f"sales/{sale}/resume")
    draw_raffles()
    assert states(shop, sale, "a") == ["entered"]
    draw(sale)
    assert "can no longer move" in shop.operate("PATCH", f"sales/{sale}", move).text
    assert code(shop.operate("PATCH", f"sales/{sale}", {"entry": "open", "draw_at": None})) != 200


def test_a_raffle_that_is_ended_before_its_draw_has_no_winner(shop):
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    shop.operate("POST", f"sales/{sale}/end")
    draw(sale)
    assert (states(shop, sale, "a"), holders(sale)) == (["lost"], [])
    assert code(shop.operate("DELETE", f"sales/{sale}")) == "invalid_transition"
    assert_sound(sale)


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"entry": "raffle"}, "needs the time of its draw"),
        ({"draw_at": "2099-01-01T00:00Z"}, "Only a raffle"),
        ({"entry": "Raffle", "draw_at": "2099-01-01T00:00Z"}, "before the end"),
        ({"offer_window_seconds": 0}, "offer_window_seconds"),
    ],
)
def test_wrong_terms_name_their_cause(shop, terms, cause):
    answer = shop.operate("PATCH", f"sales/{shop.create_sale(1, starts_in_s=60)}", terms)
    assert (code(answer), cause in answer.text) == ("invalid_request", True)


def test_the_list_names_no_buyer_and_an_erasure_does_not_change_it(shop):
    sale, buyers = raffle(shop, 0), ["ann@example.com", "bob@example.com"]
    for buyer in buyers:
        enter(shop, sale, buyer, reference=buyer)
    draw(sale)
    before = published(shop, sale)
    assert "example.com" not in str(before)
    erase_buyer(buyer=buyers[0])
    assert published(shop, sale) == before


def test_operators_see_demand_and_entries(shop):
    sale = raffle(shop, {"S": 1, "L": 1}, per_buyer_limit=2)
    for buyer, sku, quantity in (("a", "S", 1), ("b", "S", 2), ("c", "L", 1)):
        enter(shop, sale, buyer, sku=sku, quantity=quantity)
    demand = sale_report(Sale.objects.get(pk=sale))["variants"]
    assert [(each["units_wanted"], each["entries"]["entered"]) for each in demand] == [
        (3, 2),
        (1, 1),
    ]
    draw(sale)
    assert shop.operate("GET", f"sales/{sale}/report").json()["entries"]["won"] == 2

    def listed(query):
        return [each["buyer"] for each in shop.operate("GET", f"entries?{query}").json()["results"]]

    winner, loser = "ab" if "a" in holders(sale) else "ba"
    assert listed(f"sale={sale}&state=WON") == ["c", winner]
    assert (listed("buyer=b"), listed("state=waiting"), listed("sale=987654")) == (
        ["b"],
        [loser],
        [],
    )
    assert code(shop.get("/api/v1/operator/entries", headers=shop.as_buyer("a"))) != 200


def test_the_shop_hears_of_a_sale_only_if_it_asks_and_then_once(shop, settings):
    shop.create_sale(1)
    announce_starts_and_ends()
    settings.SECKILL_SALE_EVENTS = True
    sale = raffle(shop, 1)
    enter(shop, sale, "a")
    for step in (
        lambda: None,
        lambda: draw(sale),
        lambda: shop.operate("POST", f"sales/{sale}/end"),
    ):
        step()
        announce_starts_and_ends()
    told = events(shop)
    assert [each["type"] for each in told] == [
        "sale.started",
        "sale.drawn",
        "order.created",
        "sale.ended",
    ]
    assert (told[1]["data"]["id"], told[1]["data"]["draw_state"]) == (sale, "drawn")


def test_an_odd_unit_goes_to_an_entry_that_wanted_two(shop):
    sale = raffle(shop, 3, per_buyer_limit=2)
    for buyer in "abcd":
        enter(shop, sale, buyer, quantity=2)
    draw(sale)
    assert sorted(Order.objects.values_list("quantity", flat=True)) == [1, 2]
    assert_sound(sale)


def test_a_loser_can_have_another_size_that_is_free(shop):
    sale = raffle(shop, {"M": 1, "L": 1})
    for buyer in "ab":
        enter(shop, sale, buyer, sku="M")
    draw(sale)
    (loser,), listed = {*"ab"} - {*holders(sale)}, published(shop, sale)["entries"]
    assert enter(shop, sale, loser, sku="L")["position"] == 1
    make_offers()
    assert (holders(sale), published(shop, sale)["entries"]) == (["a", "b"], listed)
    assert_sound(sale)
