import threading

import pytest
from django.db import OperationalError

from inventory.presale import Requirement
from inventory.redis.connection import Connection
from loadtests.shop import wait_for
from seckill.features.blocking import blocking
from seckill.gate import eligibility
from tests.entries import raffle
from tests.support import code, lose, ordered, sweep, win

GOLD = {"name": "tier", "value": "gold"}
URL = "https://shop.example/claims"


def entries(shop, sales, buyer):
    """The answer of each way into a sale."""
    routes = {"open": "purchases", "ticket": "tickets", "captcha": "challenges", "queue": "queue"}
    headers = shop.as_buyer(buyer) | {"Idempotency-Key": "k"}
    return [
        code(
            shop.request(
                "PUT" if entry == "queue" else "POST",
                f"/api/v1/sales/{sale}/{routes[entry]}",
                headers=headers,
            )
        )
        for entry, sale in sales.items()
    ]


def one_of_each(shop, **terms):
    return {
        entry: shop.create_sale(5, entry=entry, **terms)
        for entry in ("open", "ticket", "captcha", "queue")
    }


@pytest.mark.parametrize(
    ("name", "value", "claims", "is_met"),
    [
        ("tier", "gold", {"tier": "gold"}, True),
        ("tier", "gold", {"tier": ["new", "gold"]}, True),
        ("tier", "gold", {"tier": "golden"}, False),
        ("tier", "gold", {"tier": "Gold"}, False),
        ("tier", "gold", {"tier": {"gold": True}}, False),
        ("tier", "null", {}, False),
        ("realm.roles", "vip", {"realm": {"roles": ["vip"]}}, True),
        ("realm.roles", "vip", {"realm": "roles"}, False),
        (URL, "vip", {URL: "vip"}, True),
        (f"{URL}.tier", "vip", {URL: {"tier": "vip"}, "https://shop": {}}, True),
        ("member", True, {"member": True}, True),
        ("member", "true", {"member": True}, True),
        ("member", True, {"member": 1}, False),
        ("level", 2, {"level": "2"}, True),
    ],
)
def test_what_meets_a_required_claim(name, value, claims, is_met):
    assert Requirement.of({"name": name, "value": value}).is_met_by(claims) is is_met


def test_a_presale_closes_every_way_in_to_other_tokens(shop):
    sales = one_of_each(shop, required_claim=GOLD)
    shop.claims |= {"member": {"tier": ["gold"]}, "other": {"tier": "silver"}}
    assert entries(shop, sales, "member") == [202, 201, 201, 200]
    for buyer in ("other", "stranger"):
        assert entries(shop, sales, buyer) == ["not_eligible"] * 4
    assert shop.sale(sales["open"])["presale"]
    assert "gold" not in shop.get("/api/v1/sales").text + shop.buy(sales["open"], "x", "k").text


def test_a_changed_rule_is_in_force_at_once_and_stops_no_replay(shop):
    sale = shop.create_sale(5, required_claim=GOLD)
    shop.claims |= {"a": {"tier": "gold"}, "b": {"tier": "gold"}, "c": {"tier": "silver"}}
    order_id = win(shop, sale, "a")
    shop.operate("PATCH", f"sales/{sale}", {"required_claim": GOLD | {"value": "silver"}})
    assert code(shop.buy(sale, "b", "k")) == "not_eligible"
    assert win(shop, sale, "a") == order_id
    win(shop, sale, "c")
    shop.operate("PATCH", f"sales/{sale}", {"required_claim": None})
    win(shop, sale, "b")


def test_a_presale_costs_no_round_trip_once_its_rule_is_known(shop, monkeypatch):
    sale, buyers, exchange = shop.create_sale(5, required_claim=GOLD), [], Connection.exchange
    shop.claims["member"] = {"tier": "gold"}
    shop.buy(sale, "first", "k")

    def counted(self, commands):
        buyers.extend(name for name in ("member", "stranger") if name in repr(commands))
        return exchange(self, commands)

    monkeypatch.setattr(Connection, "exchange", counted)
    assert [code(shop.buy(sale, buyer, "k")) for buyer in ("member", "stranger")] == [
        202,
        "not_eligible",
    ]
    assert buyers == ["member", "stranger"]


@pytest.mark.parametrize(
    "claim", [{}, {"name": "a"}, GOLD | {"value": ["a"]}, GOLD | {"value": "\0"}, "a"], ids=ascii
)
def test_a_bad_rule_is_refused(shop, claim):
    refused = shop.operate("PATCH", f"sales/{shop.create_sale(1)}", {"required_claim": claim})
    assert list(refused.json()["errors"]) == ["required_claim"]


def test_a_block_covers_every_sale_and_spares_what_the_buyer_has(shop, other_shop, shop_with):
    sales, earlier = one_of_each(shop), shop.create_sale(5)
    order = ordered(shop, earlier, "张 三")
    block = shop.operate("POST", "blocks", {"buyer": "张 三", "reason": "Fraud"})
    assert code(block) == 201
    assert shop.operate("POST", "blocks", {"buyer": "张 三"}).json() == block.json()
    assert shop.operate("GET", "blocks").json()["results"] == [block.json()]
    assert (
        code(shop_with().buy(earlier, "张 三", "new")) == "not_eligible"
    )  # From its first answer.
    lose(earlier)
    sweep()
    wait_for(lambda: code(other_shop.buy(earlier, "张 三", "new")) == "not_eligible")
    assert entries(other_shop, sales, "张 三") == ["not_eligible"] * 4
    assert win(other_shop, earlier, "张 三") == order["id"]
    assert other_shop.result(earlier, "张 三", order["id"]).json()["state"] == "ordered"
    assert other_shop.cancel("张 三", order["id"]).json()["status"] == "cancelled"
    assert code(shop.operate("DELETE", f"blocks/{block.json()['id']}")) == 204
    wait_for(lambda: code(other_shop.buy(earlier, "张 三", "new")) == 202)


def test_the_block_list_has_a_bound(shop, monkeypatch):
    monkeypatch.setattr(blocking, "MAX_BLOCKS", 1)
    answers = [code(shop.operate("POST", "blocks", {"buyer": buyer})) for buyer in ("x", "x", "y")]
    assert answers == [201, 201, "invalid_request"]


@pytest.mark.parametrize(
    "query",
    [(eligibility.Eligibility, "_read_if_changed"), (eligibility, "note_and_compare_claims")],
)
def test_a_process_sells_nothing_until_postgres_has_said_who_may_buy(
    shop, shop_with, monkeypatch, query
):
    def fail_until_back(*own):
        if not is_back.is_set():
            raise OperationalError
        return ask(*own)

    sales, drawn, earlier = one_of_each(shop), raffle(shop, 1), shop.create_sale(1)
    order_id = win(shop, earlier, "winner")
    shop.operate("POST", "blocks", {"buyer": "bot"})
    is_back, ask = threading.Event(), getattr(*query)
    monkeypatch.setattr(*query, fail_until_back)
    started = shop_with()
    for buyer in ("bot", "ann"):
        assert entries(started, sales, buyer) == ["unavailable"] * 4
    assert code(started.entry("PUT", drawn, "ann")) == "unavailable"
    assert win(started, earlier, "winner") == order_id
    is_back.set()
    wait_for(lambda: entries(started, sales, "bot") == ["not_eligible"] * 4)
    assert entries(started, sales, "ann") == [202, 201, 201, 200]
