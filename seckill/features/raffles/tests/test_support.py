"""Support finds, exports and withdraws entries, by the API and in the admin."""

import csv
import io
import uuid

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission, User
from rest_framework.authtoken.models import Token

from inventory.locks import SaleBusy
from orders.models import Entry
from seckill.features.raffles import admin, urls
from seckill.features.raffles.jobs import make_offers
from tests.console.browsing import Page
from tests.entries import draw, enter, entry_of, holders, make_due, published, raffle, states
from tests.support import assert_sound, code

ENTRIES = "/admin/orders/entry/"


def withdraw(shop, entry):
    return code(shop.operate("DELETE", f"entries/{entry['id']}"))


def listed(shop, query):
    found = shop.operate("GET", f"entries?{query}").raise_for_status().json()["results"]
    return sorted(each["buyer"] for each in found)


def shown(client, **query):
    rows = client.get(ENTRIES, query).context["cl"].result_list
    return sorted(entry.buyer for entry in rows)


def act_on_all(client, action, query=""):
    selection = {"action": action, "select_across": 1, "_selected_action": 0, "index": 0}
    return client.post(ENTRIES + query, selection)


def order_of(shop, sale, buyer):
    return shop.order(buyer, entry_of(shop, sale, buyer)["order_id"]).json()


def restock(shop, sale):
    shop.operate("POST", f"sales/{sale}/stock", {"delta": 1, "reason": "More"}).raise_for_status()
    make_offers()


def test_an_entry_that_support_withdraws_never_wins(shop, admin_client):
    sale = shop.create_sale(0, waiting_list=True)
    first, _ = (enter(shop, sale, buyer) for buyer in ("ann", "bob"))
    assert [withdraw(shop, first), withdraw(shop, {"id": first["id"].upper()})] == [204, 204]
    restock(shop, sale)
    assert (holders(sale), listed(shop, "state=withdrawn")) == (["bob"], ["ann"])
    for page in (f"{ENTRIES}{Entry.objects.get(buyer='ann').pk}", f"/admin/inventory/sale/{sale}"):
        history = Page(admin_client.get(f"{page}/history/")).texts
        assert history.count(f"Withdrew the entry {first['id']}.") == 1
    assert not LogEntry.objects.filter(change_message__contains="ann").exists()
    assert_sound(sale)


def test_a_raffles_list_loses_an_entry_only_while_it_is_open(shop):
    sale = raffle(shop, 0)
    early, late = (enter(shop, sale, buyer) for buyer in "ab")
    assert [withdraw(shop, early), withdraw(shop, early)] == [204, "not_found"]
    make_due(sale)
    assert withdraw(shop, late) == "invalid_transition"
    draw(sale)
    assert withdraw(shop, late) == 204
    assert [entry["id"] for entry in published(shop, sale)["entries"]] == [late["id"]]


def test_an_earlier_entry_does_not_stand_for_its_buyers_last(shop):
    sale = shop.create_sale(0, waiting_list=True, per_buyer_limit=2)
    withdrawn = enter(shop, sale, "a")
    shop.entry("DELETE", sale, "a")
    lapsed = enter(shop, sale, "a")
    restock(shop, sale)
    shop.cancel("a", order_of(shop, sale, "a")["id"]).raise_for_status()
    make_offers()
    shop.operate("POST", f"sales/{sale}/stock", {"delta": -1, "reason": "Less"}).raise_for_status()
    won = enter(shop, sale, "a")
    restock(shop, sale)
    shop.pay(order_of(shop, sale, "a")).raise_for_status()
    enter(shop, sale, "a")
    answers = [withdraw(shop, entry) for entry in (withdrawn, lapsed, won)]
    assert answers == [204, "invalid_transition", "invalid_transition"]
    assert states(shop, sale, "a") == ["waiting"]
    assert not LogEntry.objects.filter(change_message__contains="Withdrew").exists()


def test_an_entry_that_its_buyer_replaces_meanwhile_is_left_alone(shop, monkeypatch):
    sale = shop.create_sale({"S": 0, "L": 0}, waiting_list=True)
    entry, real = enter(shop, sale, "a", sku="S"), urls.withdraw_entries

    def after_the_buyer(*args, **kwargs):
        enter(shop, sale, "a", sku="L")
        return real(*args, **kwargs)

    monkeypatch.setattr(urls, "withdraw_entries", after_the_buyer)
    assert (withdraw(shop, entry), states(shop, sale, "a")) == (204, ["waiting"])


def test_an_unknown_id_is_not_found(shop):
    for wrong in (uuid.uuid4(), 1, "abc", "-", "%00", "票"):
        assert withdraw(shop, {"id": wrong}) == "not_found"


def test_withdrawing_has_its_own_permission(shop, client):
    entry = enter(shop, raffle(shop, 1), "a")
    clerk = User.objects.create_user("clerk", is_staff=True)
    headers = {"Authorization": f"Token {Token.objects.create(user=clerk).key}"}
    client.force_login(clerk)
    for codename, answer in (("view_entry", "forbidden"), ("withdraw_entry", 204)):
        clerk.user_permissions.add(Permission.objects.get(codename=codename))
        assert ("Withdraw…" in client.get(ENTRIES).text) == (answer == 204)
        path = f"/api/v1/operator/entries/{entry['id']}"
        assert code(shop.delete(path, headers=headers)) == answer


def test_the_admin_withdraws_what_it_has_counted_and_says_what_it_skipped(
    shop, admin_client, monkeypatch
):
    monkeypatch.setattr(admin, "WITHDRAWN_AT_ONCE", 2)
    sale, other = shop.create_sale(0, waiting_list=True), raffle(shop, 1)
    for buyer in "abcd":
        enter(shop, sale, buyer)
    enter(shop, other, "a")
    restock(shop, sale)
    shop.entry("DELETE", sale, "b")
    question = act_on_all(admin_client, "withdraw", f"?sale={sale}")
    assert "Selected entries: 4." in question.text
    enter(shop, sale, "e")
    assert listed(shop, "state=waiting") == ["c", "d", "e"]
    said = Page(admin_client.post(f"{ENTRIES}?sale={sale}", Page(question).fields, follow=True))
    assert [text for text in said.texts if text.startswith(("Withdrawn:", "Skipped"))] == [
        "Withdrawn: 2",
        "Skipped, because they were already withdrawn: 1",
        "Skipped, because they have won. Cancel their orders instead: 1",
    ]
    assert (listed(shop, "state=waiting"), states(shop, other, "a")) == (["e"], ["entered"])


def test_the_admin_says_that_the_sale_was_busy(shop, admin_client, monkeypatch):
    enter(shop, raffle(shop, 1), "a")

    def busy(requests):
        return [SaleBusy() for _ in requests]

    monkeypatch.setattr("seckill.features.raffles.support.change_entries", busy)
    confirmed = Page(act_on_all(admin_client, "withdraw")).fields
    assert "The sale is busy" in admin_client.post(ENTRIES, confirmed, follow=True).text


def test_entries_filter_by_size(shop, admin_client):
    sale, other = raffle(shop, {"S": 1, "L": 1}), raffle(shop, {"L": 1, "XL": 1})
    for where, buyer, sku in ((sale, "a", "S"), (sale, "b", "L"), (other, "c", "L")):
        enter(shop, where, buyer, sku=sku)
    assert listed(shop, "sku=%20l") == shown(admin_client, sku=" l") == ["b", "c"]
    assert listed(shop, f"sku=L&sale={sale}") == shown(admin_client, sku="L", sale=sale) == ["b"]
    assert listed(shop, "sku=M") == shown(admin_client, sku="M") == []
    assert code(shop.operate("GET", "entries?sku=%00")) == "invalid_request"
    offered = Page(admin_client.get(ENTRIES, {"sale": sale})).links
    assert [link.rpartition("=")[2] for link in offered if "sku=" in link] == ["S", "L"]


@pytest.mark.parametrize("query", [{"sku": "M"}, {"sku": "\0"}, {"sku": "M", "sale": 2**62}])
def test_a_size_that_no_sale_has_finds_nothing(shop, admin_client, query):
    enter(shop, raffle(shop, 1), "a")
    assert shown(admin_client, **query) == []


def test_won_and_not_paid_are_those_who_can_still_be_reminded(shop, admin_client):
    sale = raffle(shop, 4)
    for buyer in "abcd":
        enter(shop, sale, buyer)
    draw(sale)
    shop.pay(order_of(shop, sale, "a")).raise_for_status()
    shop.cancel("b", order_of(shop, sale, "b")["id"]).raise_for_status()
    assert listed(shop, "unpaid=true") == shown(admin_client, state="unpaid") == ["c", "d"]
    labels = Page(admin_client.get(ENTRIES, {"q": "c"})).texts
    assert labels.count("Won, and not paid") == 2  # The filter has it, and so has the row.
    for name in ("console", "report"):
        page = Page(admin_client.get(f"/admin/inventory/sale/{sale}/{name}/"))
        start = page.texts.index("In the draw")
        counts = dict(zip(page.texts[start:], page.texts[start + 10 : start + 17], strict=False))
        names = ("Won", "Won, and not paid", "Won, then expired or cancelled")
        assert [counts[name] for name in names] == ["3", "2", "1"]
        (link,) = (each for each in page.links if "state=unpaid" in each)
        assert admin_client.get(link).context["cl"].result_count == 2


def test_an_export_keeps_text_as_text_and_has_each_winners_deadline(shop, admin_client):
    sale = shop.create_sale({"007": 0, "L": 0}, waiting_list=True)
    enter(shop, sale, "=1+1", sku="007", reference="@x")
    waiting = enter(shop, sale, "王", sku="007")
    enter(shop, sale, "c", sku="L")
    shop.operate("POST", f"sales/{sale}/stock", {"delta": 1, "reason": "More", "sku": "007"})
    make_offers()
    content = act_on_all(admin_client, "export", "?sku=007").getvalue().decode("utf-8-sig")
    second, first = csv.DictReader(io.StringIO(content))
    order = order_of(shop, sale, "=1+1")
    assert [first[name] for name in ("buyer", "sku", "reference", "order_id", "order_status")] == [
        "'=1+1",
        "007\t",
        "'@x",
        f"{order['id']}\t",
        "pending_payment",
    ]
    assert first["pay_by (UTC)"] == order["pay_by"][:19].replace("T", " ")
    names = ("id", "buyer", "state", "position", "order_id")
    assert [second[name] for name in names] == [waiting["id"], "王", "waiting", "1", ""]
