"""A rehearsal's sale is hidden while it lasts, and leaves nothing behind."""

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse
from rest_framework.authtoken.models import Token

from inventory.models import Goods, Sale, StockMovement
from orders.models import Order
from orders.outbox import announce_starts_and_ends
from seckill.features.rehearsals import jobs, rehearsals
from tests.entries import enter, raffle
from tests.support import code, events, keys_of, later, ordered, settle

WISH = {"buyers": 3, "stock": 5, "starts_in_seconds": 0}


def buy(shop, sale, token):
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "k"}
    return shop.post(f"/api/v1/sales/{sale}/purchases", headers=headers)


@pytest.fixture
def made(shop):
    made = shop.operate("POST", "rehearsals", WISH).raise_for_status().json()
    made["orders"] = [
        buy(shop, made["sale"], each).json()["order_id"] for each in made["tokens"][:2]
    ]
    settle(made["sale"])
    return made


def test_no_real_buyer_can_take_part(shop, made):
    assert code(shop.buy(made["sale"], "real", "k")) == "not_eligible"
    assert shop.get(f"/sales/{made['sale']}/").status_code == 404


def test_its_tokens_buy_in_no_real_sale(shop, made):
    assert code(buy(shop, shop.create_sale(1), made["tokens"][0])) == "not_eligible"


def test_its_tokens_enter_no_real_raffle(shop, made):
    sale = raffle(shop, 1)
    headers = {"Authorization": f"Bearer {made['tokens'][0]}"}
    assert code(shop.put(f"/api/v1/sales/{sale}/entry", headers=headers)) == "not_eligible"
    assert enter(shop, sale, "real")["state"] == "entered"


def test_no_list_report_or_event_has_it_even_while_it_lasts(shop, made, settings):
    settings.SECKILL_SALE_EVENTS = True
    headers = {"Authorization": f"Bearer {made['tokens'][0]}"}
    shop.post(f"/api/v1/orders/{made['orders'][0]}/cancel", headers=headers).raise_for_status()
    real = ordered(shop, shop.create_sale(1), "real")
    announce_starts_and_ends()
    assert {each["data"]["id"] for each in events(shop)} == {real["id"], real["sale"]}
    admin = Client(headers={"Host": "localhost"})
    admin.force_login(User.objects.get())
    assert [each["id"] for each in shop.operate("GET", "sales").json()["results"]] == [real["sale"]]
    pages = [shop.operate("GET", "orders").text]
    pages += [shop.get(path).text for path in ("/api/v1/sales", "/")]
    lists = ("orders/order", "inventory/sale", "inventory/stockmovement")
    pages += [admin.get(f"/admin/{name}/").content.decode() for name in lists]
    assert [page for page in pages if "Mechanical" not in page and real["id"] not in page] == []
    assert [word for word in ("Rehearsal", *made["orders"]) if word in "".join(pages)] == []
    assert code(shop.operate("GET", f"sales/{made['sale']}/report")) == "not_found"
    for sale, status in ((real["sale"], 200), (made["sale"], 404)):
        for page in ("admin:sale_console", "admin:sale_report"):
            assert admin.get(reverse(page, args=[sale])).status_code == status
    audit = shop.operate("GET", f"rehearsals/{made['sale']}").json()
    assert (audit["orders"], audit["sold"], audit["broken"]) == (2, 1, [])


@pytest.mark.parametrize("by", ["the operator", "beat"])
def test_it_is_removed_whole_even_with_a_claim_queued(shop, made, monkeypatch, by):
    sale = made["sale"]
    assert code(buy(shop, sale, made["tokens"][2])) == 202
    if by == "beat":
        jobs.clean_up_rehearsals()
        assert Order.objects.count() == 2
        past_its_end = later(seconds=1) + rehearsals.LIFETIME
        monkeypatch.setattr(rehearsals, "database_now", lambda: past_its_end)
        jobs.clean_up_rehearsals()
    else:
        assert code(shop.operate("DELETE", f"rehearsals/{sale}")) == 204
    assert [model.objects.count() for model in (Sale, Goods, Order, StockMovement)] == [0] * 4
    assert [key for key in keys_of(sale) if b":rates:" not in key and b"traffic" not in key] == []


def test_a_real_sale_cannot_be_removed_as_a_rehearsal(shop):
    order = ordered(shop, shop.create_sale(1), "a")
    assert code(shop.operate("DELETE", f"rehearsals/{order['sale']}")) == "not_found"


def test_it_needs_an_operator_who_may_add_sales_and_a_bounded_crowd(shop):
    viewer = Token.objects.create(user=User.objects.create_user("viewer", is_staff=True))
    for headers, refusal in (({}, 401), ({"Authorization": f"Token {viewer.key}"}, 403)):
        answer = shop.post("/api/v1/operator/rehearsals", json=WISH, headers=headers)
        assert answer.status_code == refusal
    assert code(shop.operate("POST", "rehearsals", WISH | {"buyers": 15_001})) == "invalid_request"
