"""Whose turn it is. Time passes by moving the room's stored times back, never by waiting."""

import struct
from functools import partial

import pytest

from inventory.live.keys import sale_client, sale_key
from inventory.live.state import drop, read_counters
from tests.support import (
    code,
    keys_of,
    later,
    place,
    settle,
    tamper,
    tamper_with_terms,
    terms_of,
    win,
)


def pass_time(sale, seconds):
    redis, ms = sale_client(sale), 1000 * seconds
    terms = terms_of(sale)
    tamper_with_terms(sale, **{name: terms[name] - ms for name in ("starts_ms", "draw_closes_ms")})
    for name, fields in {
        "state:4": ("reopened_ms", "leased_until_ms", "ready_ms"),
        "room": ("credit_ms", "all_due_ms"),
    }.items():
        for field in fields:
            redis.hincrby(sale_key(sale, name), field, -ms)
    for key in keys_of(sale):
        if b"room:turns" in key or b"room:offers" in key:
            for member, score in redis.zrange(key, 0, -1, withscores=True):
                redis.zadd(key, {member: score and score - ms})
    dues = struct.iter_unpack(">I", redis.get(sale_key(sale, "room:due")) or b"")
    earlier = b"".join(struct.pack(">I", max(0, due - seconds)) for (due,) in dues)
    redis.set(sale_key(sale, "room:due"), earlier)


def admitted(shop, sale, buyers):
    """The last in line asks first."""
    states = {buyer: place(shop, sale, buyer)["state"] for buyer in reversed(buyers)}
    return [buyer for buyer in buyers if states[buyer] == "admitted"]


def buy(shop, sale, buyer, **body):
    return win(shop, sale, buyer, url=place(shop, sale, buyer)["purchase_url"], **body)


def leave(shop, sale, buyer):
    return code(shop.delete(f"/api/v1/sales/{sale}/queue", headers=shop.as_buyer(buyer)))


@pytest.fixture
def room(shop):
    """A sale that has just opened to these buyers, in this order. None has asked since."""

    def open_room(stock, buyers, wants=None, **terms):
        sale = shop.create_sale(stock, entry="queue", **terms)
        shop.operate("POST", f"sales/{sale}/pause")
        assert admitted(shop, sale, buyers[::-1]) == []
        for buyer, sku in (wants or {}).items():
            assert place(shop, sale, buyer, sku=sku)["sku"] == sku
        shop.operate("POST", f"sales/{sale}/resume")
        pass_time(sale, 1)
        return sale

    return open_room


def test_the_draw_decides_however_quickly_the_last_ones_ask(shop):
    sale = shop.create_sale(3, entry="queue", starts_in_s=600)
    buyers = [f"b{n}" for n in range(12)]
    assert admitted(shop, sale, buyers) == []
    shop.operate("PATCH", f"sales/{sale}", {"starts_at": later(seconds=-1).isoformat()})
    buyers.sort(key=lambda buyer: place(shop, sale, buyer)["position"])
    assert admitted(shop, sale, buyers) == buyers[:3]
    for buyer in buyers[:3]:
        buy(shop, sale, buyer)
    assert {place(shop, sale, buyer)["state"] for buyer in buyers} == {"sold_out"}


def test_there_is_a_seat_for_each_whole_limit(shop, room):
    sale = room(7, "abcde", per_buyer_limit=3)
    assert admitted(shop, sale, "abcde") == ["a", "b"]
    url = place(shop, sale, "a")["purchase_url"]
    buy(shop, sale, "a")
    assert code(shop.buy(sale, "a", "second", url=url)) == "ticket_invalid"
    pass_time(sale, 1)
    assert admitted(shop, sale, "abcde") == ["b", "c"]


def test_a_turn_ends_after_ten_seconds_and_comes_again_after_the_others(shop, room):
    sale = room(1, "abc")
    turn = place(shop, sale, "a")
    assert turn["turn_seconds_left"] == 10
    for holder in "bcab":
        pass_time(sale, 2)
        assert holder not in admitted(shop, sale, "abc")
        pass_time(sale, 9)
        if holder == "c":
            assert code(shop.buy(sale, "a", "k", url=turn["purchase_url"])) == "ticket_invalid"
        assert admitted(shop, sale, "abc") == [holder]


def test_a_turn_that_nobody_else_needs_goes_on(shop, room):
    sale = room(2, "a", per_buyer_limit=2)
    url = place(shop, sale, "a")["purchase_url"]
    pass_time(sale, 50)
    assert [code(shop.buy(sale, "a", key, url=url)) for key in "123"] == [202, 202, "sold_out"]


def test_a_turn_that_ran_out_buys_nothing_even_before_the_next_one_asks(shop, room):
    sale = room(1, "ab")
    url = place(shop, sale, "a")["purchase_url"]
    pass_time(sale, 11)
    assert code(shop.buy(sale, "a", "k", url=url)) == "ticket_invalid"


def test_a_pause_does_not_use_up_a_turn(shop, room):
    sale = room(1, "ab")
    assert admitted(shop, sale, "ab") == ["a"]
    shop.operate("POST", f"sales/{sale}/pause")
    pass_time(sale, 600)
    assert admitted(shop, sale, "ab") == []
    shop.operate("POST", f"sales/{sale}/resume")
    assert admitted(shop, sale, "ab") == ["a"]


def test_a_seat_is_kept_for_as_long_as_its_buyer_was_told_to_wait(shop, room):
    crowd = [f"b{n}" for n in range(42)]
    sale = room(1, crowd, admit_per_second=1)
    assert place(shop, sale, crowd[-1])["poll_after_seconds"] == 20
    for buyer in crowd[:-1]:
        leave(shop, sale, buyer)
    for _ in range(4):
        pass_time(sale, 5)
        assert place(shop, sale, "eager")["state"] == "waiting"
    assert place(shop, sale, crowd[-1])["turn_seconds_left"] == 10


def test_ten_thousand_absent_buyers_delay_one_who_is_there_by_under_a_minute(shop, room, redis):
    sale = room(1, "")
    absent = {f"absent-{n}": 2**52 + n for n in range(10_000)}
    redis.zadd(sale_key(sale, "line"), absent)
    tamper(sale, room_sizes="10000 0 0 0 0")
    told_to_come_back = struct.pack(">I", redis.time()[0] + 21)
    redis.set(sale_key(sale, "room:due"), told_to_come_back * len(absent))
    waited = 0
    while (answer := place(shop, sale, "here"))["state"] != "admitted":
        pass_time(sale, answer["poll_after_seconds"])
        waited += answer["poll_after_seconds"]
        assert waited < 60
    assert answer["position"] == 10_001
    assert place(shop, sale, "later")["state"] == "waiting"
    back = place(shop, sale, "absent-7")
    assert (back["state"], back["position"], back["ahead"]) == ("waiting", 8, 0)
    leave(shop, sale, "here")
    assert admitted(shop, sale, ["absent-7", "later"]) == ["absent-7"]


def test_a_buyer_who_leaves_frees_the_seat_and_moves_no_position(shop, room):
    sale = room(1, "abcd")
    url = place(shop, sale, "a")["purchase_url"]
    assert [leave(shop, sale, buyer) for buyer in "aacx"] == [204] * 4
    assert code(shop.buy(sale, "a", "k", url=url)) == "ticket_invalid"
    assert place(shop, sale, "a", "GET")["code"] == "not_found"
    pass_time(sale, 1)
    told = [place(shop, sale, buyer) for buyer in "bda"]
    assert [(each["state"], each["position"], each["ahead"]) for each in told] == [
        ("admitted", 2, 0),
        ("waiting", 4, 0),
        ("waiting", 5, 1),
    ]
    assert read_counters(sale).waiting == 2


def test_a_buyer_who_leaves_before_the_draw_is_not_in_it(shop):
    sale = shop.create_sale(1, entry="queue", starts_in_s=600)
    admitted(shop, sale, "ab")
    leave(shop, sale, "a")
    shop.operate("PATCH", f"sales/{sale}", {"starts_at": later(seconds=-1).isoformat()})
    assert [place(shop, sale, buyer)["position"] for buyer in "ba"] == [1, 2]


def test_a_returned_unit_goes_to_those_waiting_before_the_one_who_gave_it_back(shop, room):
    sale = room(1, "ab")
    order_id = buy(shop, sale, "a")
    settle(sale)
    shop.cancel("a", order_id)
    pass_time(sale, 2)
    assert admitted(shop, sale, "ba") == ["b"]


def test_one_whose_size_is_gone_chooses_another_and_a_winner_takes_no_seat(shop, room):
    sale = room({"S": 1, "L": 2}, "abcd")
    assert admitted(shop, sale, "abcd") == ["a", "b", "c"]
    buy(shop, sale, "a", sku="S")
    attempt = partial(shop.buy, sale, "b", "k", url=place(shop, sale, "b")["purchase_url"])
    assert [code(attempt(sku=sku)) for sku in "SL"] == ["sold_out", 202]
    assert place(shop, sale, "a")["state"] == "limit_reached"
    leave(shop, sale, "c")
    pass_time(sale, 1)
    assert admitted(shop, sale, "dab") == ["d"]


def test_the_only_buyer_of_a_rare_size_does_not_wait_behind_those_who_want_another(shop, room):
    crowd = [f"m{n}" for n in range(31)]
    sale = room({"M": 3, "XS": 1}, [*crowd, "xs"], dict.fromkeys(crowd, "M") | {"xs": "XS"})
    assert admitted(shop, sale, [*crowd, "xs"]) == [*crowd[:3], "xs"]
    assert (place(shop, sale, "m30")["ahead"], read_counters(sale).waiting) == (27, 28)
    url = place(shop, sale, "m0")["purchase_url"]
    assert code(shop.buy(sale, "m0", "k", url=url, sku="XS")) == "ticket_invalid"
    buy(shop, sale, "xs", sku="XS")


def test_a_returned_unit_goes_to_the_first_who_waits_for_its_variant(shop, room):
    sale = room({"S": 1, "L": 1}, "abcde", dict(zip("abcde", "SLLSS", strict=True)))
    order_id = buy(shop, sale, "a", sku="S")
    told = place(shop, sale, "e")
    assert (told["state"], told["others_left"], told["ahead"]) == ("sold_out", True, 1)
    settle(sale)
    shop.cancel("a", order_id)
    tamper(sale, **{"leased_until_ms:0": 0})
    assert admitted(shop, sale, "bcde") == ["b", "d"]


def test_a_buyer_who_changes_size_keeps_their_place(shop, room):
    sale = room({"S": 0, "L": 1}, "abc", dict(zip("abc", "SLL", strict=True)))
    assert admitted(shop, sale, "abc") == ["b"]
    changed = place(shop, sale, "a", sku=" l ")
    assert (changed["sku"], changed["position"], changed["ahead"]) == ("L", 1, 0)
    assert not changed["missed_turn"]
    assert place(shop, sale, "a", sku="XL")["errors"].keys() == {"sku"}
    leave(shop, sale, "b")
    assert admitted(shop, sale, "ac") == ["a"]
    assert place(shop, sale, "c", sku=None)["sku"] is None


def test_changing_back_and_forth_does_not_keep_a_seat(shop, room):
    sale = room({"S": 1, "L": 1}, "abc", dict(zip("abc", "SSL", strict=True)))
    assert admitted(shop, sale, "abc") == ["a", "c"]
    for sku, holder, newcomer in (("L", "c", "d"), ("S", "b", "e"), ("L", "d", "f")):
        place(shop, sale, newcomer, sku=sku)
        place(shop, sale, "a", sku=sku)
        leave(shop, sale, holder)
        pass_time(sale, 1)
        assert admitted(shop, sale, ["a", newcomer]) == (["f"] if newcomer == "f" else ["a"])


def test_those_who_name_no_size_keep_their_order_among_those_who_do(shop, room):
    sale = room({"S": 1, "L": 1}, "abcd", {"b": "S", "c": "L"})
    assert admitted(shop, sale, "abcd") == ["a", "b"]
    assert [place(shop, sale, buyer)["ahead"] for buyer in "cd"] == [0, 1]
    buy(shop, sale, "a", sku="L")
    assert admitted(shop, sale, "bcd") == ["b"]
    drop(sale)
    assert [key for key in keys_of(sale) if b":rates:" not in key] == []


def test_peeking_uses_no_turn_and_holds_up_nobody(shop, room):
    sale = room(1, "ab")
    peek = partial(place, shop, sale, method="GET", query="?peek=true")
    for _ in range(4):
        assert peek("a")["state"] == "waiting"
        place(shop, sale, "b")
        pass_time(sale, 4)
    assert (peek("b")["state"], peek("a")["missed_turn"]) == ("admitted", True)
    assert place(shop, sale, "c")["ahead"] == place(shop, sale, "a")["ahead"] == 0
    leave(shop, sale, "b")
    assert admitted(shop, sale, "ac") == ["a"]
    assert peek("stranger")["code"] == "not_found"
    assert peek("a", query="?peek=perhaps")["code"] == "invalid_request"


def test_one_who_was_away_is_told_until_their_next_turn(shop, room):
    sale = room(1, "ab")
    assert not place(shop, sale, "b")["missed_turn"]
    pass_time(sale, 13)
    assert admitted(shop, sale, "b") == ["b"]
    assert [place(shop, sale, "a")["missed_turn"] for _ in range(2)] == [True, True]
    leave(shop, sale, "b")
    told = place(shop, sale, "a")
    assert (told["state"], told["missed_turn"]) == ("admitted", False)


def test_a_buyer_who_named_no_variant_cannot_take_a_turn_at_one(shop, room):
    sale = room({"M": 1, "L": 1}, "ab", {"a": "M"})
    for _ in range(2):
        pass_time(sale, 1), admitted(shop, sale, "ab")
    assert admitted(shop, sale, "ab") == ["a", "b"]
    url = place(shop, sale, "b")["purchase_url"]
    assert code(shop.buy(sale, "b", "k", url=url, sku="M")) == "sold_out"
    buy(shop, sale, "a", sku="M"), buy(shop, sale, "b", sku="L")
