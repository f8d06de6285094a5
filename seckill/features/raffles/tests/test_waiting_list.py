from unittest import mock

import pytest
from django.db import connection

from inventory.models import Block, Variant
from loadtests.shop import wait_for
from orders.audit import audit_sale
from orders.models import Entry, Order, Payment
from orders.payments.apply import apply_waiting_payments
from orders.reconciliation.sweep import archive_sales
from seckill.features.privacy.erasure import erase_buyer
from seckill.features.raffles import offers
from seckill.features.raffles.jobs import make_offers
from seckill.features.raffles.reading import find_own_entries
from tests import support
from tests.entries import enter, entry_of, holders, refusal, states, sweep_thoroughly
from tests.state_machine import Crash, Crashes
from tests.support import assert_sound, code, events, expire_all, left, ordered, win, win_soon


@pytest.fixture
def sold_out(shop):
    """Returns a sale with a waiting list, and the order that has all its units."""

    def make(stock=1, **terms):
        sale = shop.create_sale(stock, waiting_list=True, per_buyer_limit=stock, **terms)
        return sale, ordered(shop, sale, "first", quantity=stock)

    return make


def restock(shop, sale, delta=1, **more):
    return code(
        shop.operate("POST", f"sales/{sale}/stock", {"delta": delta, "reason": "-", **more})
    )


def refund(shop, order):
    shop.pay(order)
    shop.operate("POST", f"orders/{order['id']}/refund", {"reason": "-", "restock": True})


@pytest.mark.parametrize(
    "give_back",
    [
        lambda shop, order: shop.cancel("first", order["id"]),
        lambda shop, order: expire_all(),
        lambda shop, order: restock(shop, order["sale"]),
        refund,
    ],
    ids=["cancellation", "expiry", "restock", "refund"],
)
def test_a_unit_that_comes_back_goes_to_the_first_entry_and_not_to_a_buyer(
    shop, sold_out, give_back
):
    sale, order = sold_out(offer_window_seconds=600)
    assert [enter(shop, sale, buyer, reference=buyer)["position"] for buyer in "ab"] == [1, 2]
    give_back(shop, order)
    support.sweep()
    assert (left(sale), code(shop.buy(sale, "quick", "k"))) == (0, "sold_out")
    assert_sound(sale)
    make_offers()
    won, second = entry_of(shop, sale, "a"), entry_of(shop, sale, "b")
    assert (won["state"], won["position"], second["position"]) == ("won", None, 1)
    row, told = Order.objects.get(pk=won["order_id"]), events(shop)[-1]
    assert (row.pay_by - row.created_at).total_seconds() == 600
    assert told["type"] == "order.created"
    assert (
        told["data"].items() >= {"source": "waiting_list", "buyer": "a", "reference": "a"}.items()
    )
    assert shop.pay(shop.order("a", won["order_id"]).json()).json()["state"] == "applied"
    assert_sound(sale)


def test_what_a_winner_leaves_passes_on_and_then_goes_on_sale(shop, sold_out):
    sale, _ = sold_out()
    for buyer in "ab":
        enter(shop, sale, buyer)
    for holder in (["a"], ["b"], []):
        expire_all()
        make_offers()
        assert holders(sale) == holder
    assert states(shop, sale, "ab") == ["lapsed", "lapsed"]
    wait_for(lambda: shop.sale(sale)["remaining"])
    assert refusal(shop, sale, "c") == "invalid_transition"
    win_soon(shop, sale, "quick")
    assert enter(shop, sale, "a")["position"] == 1
    assert_sound(sale)


def test_the_first_entry_gets_what_it_wants_or_what_is_free(shop, sold_out):
    sale, _ = sold_out(3)
    for buyer, quantity in (("a", 3), ("b", 1), ("c", 2), ("d", 2)):
        enter(shop, sale, buyer, quantity=quantity)
    for units in (2, 2, 3):
        restock(shop, sale, units)
        assert code(shop.buy(sale, "poller", "k")) == "sold_out"
        make_offers()
    won = Order.objects.exclude(buyer="first").values_list("buyer", "quantity")
    assert (dict(won), left(sale)) == ({"a": 2, "b": 1, "c": 1, "d": 2}, 1)
    assert_sound(sale)


def test_each_variant_has_its_own_list_and_a_change_goes_to_its_end(shop):
    sale = shop.create_sale({"S": 0, "M": 0, "L": 1}, waiting_list=True)
    for buyer, sku in zip("abc", "SMS", strict=True):
        enter(shop, sale, buyer, sku=sku)
    assert enter(shop, sale, "a", sku=" s ") == entry_of(shop, sale, "a")
    assert [refusal(shop, sale, "a", sku=sku) for sku in "LX"] == [
        "invalid_transition",
        "invalid_request",
    ]
    assert enter(shop, sale, "a", sku="M")["position"] == 2
    assert entry_of(shop, sale, "c")["position"] == 1
    restock(shop, sale, sku="M")
    make_offers()
    assert states(shop, sale, "abc") == ["waiting", "won", "waiting"]
    assert code(shop.entry("DELETE", sale, "b")) == "invalid_transition"


def test_withdrawing_is_repeatable_and_rejoining_is_bounded(shop, sold_out):
    sale, _ = sold_out()
    answers = []
    for _ in range(11):
        answers.append(refusal(shop, sale, "restless"))
        assert code(shop.entry("DELETE", sale, "restless")) == 204
    assert answers == [200] * 10 + ["too_many_places"]
    assert code(shop.entry("GET", sale, "restless")) == "not_found"
    assert enter(shop, sale, "next")["position"] == 1


def test_a_202_that_is_not_yet_stored_keeps_its_unit_and_its_buyers_limit(shop):
    sale = shop.create_sale({"S": 0, "L": 1}, waiting_list=True)
    for buyer in "ab":
        enter(shop, sale, buyer, sku="S")
    order_id = win(shop, sale, "a", sku="L")
    enter(shop, sale, "c", sku="L")
    restock(shop, sale, sku="S")
    make_offers()
    assert states(shop, sale, "abc") == ["lost", "won", "waiting"]
    assert code(shop.buy(sale, "b", "k", sku="L")) in ("limit_reached", "sold_out")
    support.settle(sale)
    assert shop.order("a", order_id).json()["status"] == "pending_payment"
    assert_sound(sale)


def test_a_purchase_that_races_an_offer_for_the_last_unit_is_refused_or_stored(shop):
    for _ in range(8):
        sale = shop.create_sale(1, waiting_list=True, per_buyer_limit=2)
        enter(shop, sale, "waiter", quantity=2)
        answer, _ = support.at_once(lambda sale=sale: shop.buy(sale, "quick", "k"), make_offers)
        support.settle(sale)
        make_offers()
        assert holders(sale) == (["quick"] if answer.status_code == 202 else ["waiter"])
        assert_sound(sale)


@pytest.mark.parametrize(
    ("spoil", "end"),
    [
        (lambda shop, sale: None, ("refund_due", ["a"])),
        (lambda shop, sale: restock(shop, sale, 2), ("applied", ["a", "first"])),
        (lambda shop, sale: shop.entry("DELETE", sale, "a"), ("applied", ["first"])),
        (lambda shop, sale: Block.objects.create(buyer="a"), ("applied", ["first"])),
    ],
    ids=["waiting", "enough for both", "withdrawn", "blocked"],
)
def test_a_late_payment_gets_only_what_the_list_leaves(shop, spoil, end):
    sale = shop.create_sale(1, waiting_list=True, per_buyer_limit=2, late_payment="accept")
    order = ordered(shop, sale, "first")
    enter(shop, sale, "a", quantity=2)
    spoil(shop, sale), expire_all(), shop.pay(order)
    make_offers()
    apply_waiting_payments(now=support.later())
    assert (Payment.objects.get().state, holders(sale), left(sale)) == (*end, 0)
    assert_sound(sale)


def test_a_waiter_whose_purchase_uses_up_their_limit_is_told_at_once(shop):
    sale = shop.create_sale({"M": 0, "L": 9}, waiting_list=True, per_buyer_limit=2)
    for buyer in "abc":
        enter(shop, sale, buyer, sku="M", quantity=2)
    ordered(shop, sale, "a", sku="L", quantity=2), ordered(shop, sale, "b", sku="L")
    assert states(shop, sale, "abc") == ["lost", "waiting", "waiting"]
    assert entry_of(shop, sale, "b")["position"] == 1
    restock(shop, sale, 2, sku="M")
    make_offers()
    assert dict(Order.objects.filter(sku="M").values_list("buyer", "quantity")) == {"b": 1, "c": 1}


def test_those_who_cannot_win_are_passed_over_in_a_few_commits(shop, sold_out, monkeypatch):
    sale, _ = sold_out()
    enter(shop, sale, "blocked-0")
    first, turns = Entry.objects.values().get(), mock.Mock(wraps=offers._take_a_turn)
    rows = [first | {"id": None, "buyer": f"blocked-{n}", "rank": 1 + n} for n in range(1, 2000)]
    Entry.objects.bulk_create(Entry(**row) for row in rows)
    Block.objects.bulk_create(Block(buyer=f"blocked-{n}") for n in range(2000))
    enter(shop, sale, "next"), enter(shop, sale, "last"), restock(shop, sale)
    monkeypatch.setattr(offers, "_take_a_turn", turns)
    make_offers()
    assert states(shop, sale, ["blocked-9", "next", "last"]) == ["lost", "won", "waiting"]
    assert turns.call_count == 1


@pytest.mark.parametrize("is_paused", [False, True])
def test_an_idle_list_costs_one_query(shop, sold_out, django_assert_num_queries, is_paused):
    sale, _ = sold_out(2)
    enter(shop, sale, "a", quantity=2)
    if is_paused:
        shop.operate("POST", f"sales/{sale}/pause"), restock(shop, sale)
    with django_assert_num_queries(1) as asked:
        make_offers()
    assert "orders_entry" not in asked[0]["sql"]


def test_a_request_that_is_repeated_with_its_key_changes_nothing(shop):
    def send(method, key, buyer="a", **body):
        headers = shop.as_buyer(buyer) | {"Idempotency-Key": key}
        return shop.request(method, f"/api/v1/sales/{sale}/entry", json=body, headers=headers)

    sale = shop.create_sale(0, waiting_list=True, per_buyer_limit=2)
    first = send("PUT", "one").json()
    restock(shop, sale), make_offers()
    shop.pay(shop.order("a", entry_of(shop, sale, "a")["order_id"]).json())
    support.lose(sale)
    support.sweep()
    support.tamper(sale, ready_ms=0)  # A rebuilt sale would stay closed for one lease.
    repeat = send("PUT", "one").json()
    assert (repeat["id"], repeat["state"], Entry.objects.count()) == (first["id"], "won", 1)
    assert code(send("PUT", "one", reference="other")) == "idempotency_key_reused"
    assert send("PUT", "one", "b").json()["position"] == 1
    send("PUT", "two"), send("DELETE", "three"), send("PUT", "four"), send("DELETE", "three")
    assert entry_of(shop, sale, "a")["position"] == 2


def move_the_end(shop, sale, **delta):
    return shop.operate("PATCH", f"sales/{sale}", {"ends_at": f"{support.later(**delta)}"})


@pytest.mark.parametrize("since", ["nothing", "an entry lost", "a buyer was erased"])
def test_an_end_that_was_relied_on_cannot_move(shop, sold_out, since):
    sale, order = sold_out()
    shop.pay(order)
    if since == "an entry lost":
        enter(shop, sale, "a")
    assert code(move_the_end(shop, sale, hours=3)) == code(move_the_end(shop, sale)) == 200
    if since == "a buyer was erased":
        erase_buyer(buyer="first")
    moved = move_the_end(shop, sale, hours=1)
    assert list(moved.json().get("errors", [])) == ([] if since == "nothing" else ["ends_at"])


def test_a_list_is_in_the_order_of_its_sales_waiting_room(shop):
    sale = shop.create_sale(0, entry="queue", waiting_list=True, per_buyer_limit=2)
    for buyer in "ab":
        support.place(shop, sale, buyer)
    assert enter(shop, sale, "script")["position"] == 1
    support.place(shop, sale, "c")
    assert [enter(shop, sale, buyer)["position"] for buyer in "cba"] == [2, 1, 1]
    found = find_own_entries([(sale, buyer) for buyer in ("c", "a", "script")])
    assert [each.position for each in found] == [4, 1, 3]
    restock(shop, sale), make_offers()
    shop.pay(shop.order("a", entry_of(shop, sale, "a")["order_id"]).json())
    assert (holders(sale), enter(shop, sale, "a")["position"]) == (["a"], 4)


def test_an_entry_is_no_way_past_a_waiting_room(shop):
    sale = shop.create_sale(1, entry="queue", waiting_list=True, per_buyer_limit=2)
    assert refusal(shop, sale, "script", quantity=2) == "invalid_transition"


def test_blocks_and_presales_are_checked_again_when_an_entry_wins(shop, sold_out):
    sale, _ = sold_out()
    shop.claims["member"] = {"tier": "gold"}
    for buyer in ("blocked", "plain"):
        enter(shop, sale, buyer)
    Block.objects.create(buyer="blocked")
    assert refusal(shop, sale, "blocked") == "not_eligible"
    change = {"required_claim": {"name": "tier", "value": "gold"}}
    shop.operate("PATCH", f"sales/{sale}", change).raise_for_status()
    assert refusal(shop, sale, "stranger") == "not_eligible"
    enter(shop, sale, "member")
    restock(shop, sale)
    make_offers()
    assert states(shop, sale, ["blocked", "plain", "member"]) == ["lost", "lost", "won"]


def test_a_pause_keeps_the_unit_and_the_end_loses_the_entry(shop, sold_out):
    sale, _ = sold_out()
    for buyer in "ab":
        enter(shop, sale, buyer)
    shop.operate("POST", f"sales/{sale}/pause")
    assert (refusal(shop, sale, "c"), refusal(shop, sale, "a")) == ("paused", 200)
    restock(shop, sale, 2)
    assert restock(shop, sale, -1) == 200
    make_offers()
    assert (holders(sale), left(sale)) == (["first"], 0)
    shop.operate("POST", f"sales/{sale}/resume")
    make_offers()
    assert holders(sale) == ["a", "first"]
    expire_all()
    shop.operate("POST", f"sales/{sale}/end")
    make_offers()
    assert (states(shop, sale, "ab"), refusal(shop, sale, "c")) == (["lapsed", "lost"], "ended")
    assert Variant.objects.get(sale=sale).kept == 0
    assert_sound(sale)


def test_entries_and_kept_units_survive_an_emptied_redis(shop, sold_out):
    sale, _ = sold_out()
    entry = enter(shop, sale, "a")
    expire_all()
    support.lose(sale)
    assert entry_of(shop, sale, "a") == entry
    make_offers()
    support.sweep()
    assert (holders(sale), left(sale)) == ([], 0)
    make_offers()
    assert holders(sale) == ["a"]
    assert_sound(sale)


def test_a_death_at_any_statement_of_an_offer_gives_the_unit_once(shop, sold_out, monkeypatch):
    crashes = Crashes(monkeypatch)
    for point in range(200):
        sale, _ = sold_out()
        for buyer in "ab":
            enter(shop, sale, buyer)
        restock(shop, sale)
        try:
            with crashes.at(point):
                make_offers()
            break
        except Crash:
            connection.close()
        make_offers()
        sweep_thoroughly()
        make_offers()
        assert (point, holders(sale), left(sale)) == (point, ["a", "first"], 0)
        assert_sound(sale)
        shop.operate("POST", f"sales/{sale}/end")
    assert 20 < point < 199


def test_an_erased_buyer_wins_nothing_and_leaves_no_name(shop, sold_out):
    sale, _ = sold_out()
    for buyer in ("gone@example.com", "b"):
        enter(shop, sale, buyer, reference=buyer)
    erase_buyer(buyer="gone@example.com")
    restock(shop, sale)
    make_offers()
    assert holders(sale) == ["b", "first"]
    assert "gone@" not in str(list(Entry.objects.values()))


def test_a_sale_without_a_list_takes_no_entry(shop):
    assert refusal(shop, shop.create_sale(0), "a") == refusal(shop, 987654, "a") == "not_found"
    assert (
        refusal(shop, shop.create_sale(0, waiting_list=True, starts_in_s=60), "a") == "not_started"
    )
    assert code(shop.put("/api/v1/sales/1/entry")) == "unauthenticated"


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        (lambda: Entry.objects.filter(buyer="a").update(order_id=1), "wrong_winners"),
        (lambda: Variant.objects.update(has_waiters=False), "forgotten_waiters"),
        (lambda: Variant.objects.update(kept=1), "wrong_kept"),
    ],
)
def test_the_audit_knows_entries(shop, sold_out, damage, finding):
    sale, _ = sold_out()
    for buyer in "ab":
        enter(shop, sale, buyer)
    expire_all()
    make_offers()
    damage()
    assert finding in str(audit_sale(sale).broken)


def test_beat_makes_the_offer_by_itself(live_shop):
    sale = live_shop.create_sale(0, waiting_list=True)
    enter(live_shop, sale, "a")
    restock(live_shop, sale)
    order_id = wait_for(lambda: entry_of(live_shop, sale, "a")["order_id"], every=0.2)
    assert live_shop.order("a", order_id).json()["source"] == "waiting_list"


def test_positions_that_are_read_together_leave_out_those_who_have_gone(shop, sold_out):
    sale, _ = sold_out()
    for buyer in "abcdefg":
        enter(shop, sale, buyer)
    for buyer in "acdf":
        shop.entry("DELETE", sale, buyer)
    found = find_own_entries([(sale, buyer) for buyer in "gecxeb"])
    assert [each and each.position for each in found] == [3, 2, None, None, 2, 1]


def test_an_archived_sales_entries_stay_readable(shop, sold_out):
    sale, order = sold_out()
    enter(shop, sale, "a")
    shop.pay(order)
    shop.operate("POST", f"sales/{sale}/end")
    support.sweep(minutes=5)
    archive_sales(now=support.later(days=2))
    assert (support.keys_of(sale), states(shop, sale, "a")) == ([], ["lost"])
    assert refusal(shop, sale, "b") == "ended"
