"""Checks what a shop with many sales relies on: drafts, filters, and refusals of misspelt names."""

from functools import partial

import pytest

from inventory.common.names import meant
from inventory.models import Sale
from inventory.states import STATES
from seckill.operating import revisions
from seckill.operating.sales import publish_sales
from tests.support import (
    assert_sound,
    code,
    keys_of,
    left_by_variant,
    metric,
    ordered,
    sale_row,
    sweep,
    win,
)


def listed(response):
    return [row["id"] for row in response.json()["results"]]


def test_a_draft_is_a_404_everywhere_until_it_is_published(shop):
    sale = shop.create_sale(5, draft=True, entry="ticket", starts_in_s=-60)
    sweep()
    assert keys_of(sale) == []
    base, buyer = f"/api/v1/sales/{sale}", shop.as_buyer("a") | {"Idempotency-Key": "k"}
    for method, path in [
        ("GET", base),
        ("GET", f"/sales/{sale}/"),
        ("PUT", f"{base}/queue"),
        ("POST", f"{base}/purchases"),
        ("POST", f"{base}/tickets"),
    ]:
        assert code(shop.request(method, path, headers=buyer)) == "not_found"
    assert listed(shop.get("/api/v1/sales")) == []
    assert "keyboard" not in shop.get("/").text
    assert metric(shop, "seckill_sales_missing") == 0
    assert_sound(sale)
    published = shop.operate(
        "PATCH", f"sales/{sale}", {"draft": False, "entry": "open", "price": 1}
    )
    assert published.json()["state"] == "open"
    assert ordered(shop, sale, "a")["amount"] == "1.00"
    assert code(shop.operate("PATCH", f"sales/{sale}", {"draft": True})) == "invalid_request"


def test_a_drafts_variants_change_freely_and_its_ledger_follows(shop):
    sale = shop.create_sale({"A": 1, "B": 2, "C": 3}, draft=True)
    variants = [{"sku": "C", "stock": 9}, {"sku": "D", "price": 1, "stock": 4}]
    shop.operate("PATCH", f"sales/{sale}", {"variants": variants})
    shop.operate("POST", f"sales/{sale}/stock", {"delta": -1, "reason": "r", "sku": "D"})
    shop.operate("PATCH", f"sales/{sale}", {"draft": False})
    assert ordered(shop, sale, "a", sku="C")["amount"] == "9.90"
    assert left_by_variant(sale) == [8, 3]
    assert_sound(sale)


def test_a_sale_can_be_taken_back_before_it_opens(shop):
    sale = shop.create_sale(5, starts_in_s=600)
    assert shop.operate("PATCH", f"sales/{sale}", {"draft": True}).json()["state"] == "draft"
    assert (keys_of(sale), code(shop.buy(sale, "a", "k"))) == ([], "not_found")


def test_the_sweep_loads_the_later_sales_of_a_large_programme_as_no_rebuild(shop, monkeypatch):
    monkeypatch.setattr(revisions, "LOADED_AT_ONCE", 1)
    late, soon = (shop.create_sale(1, draft=True, starts_in_s=start) for start in (-1, -2))
    publish_sales(sales=Sale.objects.all())
    assert (keys_of(late), bool(keys_of(soon))) == ([], True)
    sweep()
    win(shop, late, "a")
    assert sale_row(late).rebuilds == 0


def test_the_lists_filter_by_the_state_that_they_show(shop):
    sales = {
        "scheduled": shop.create_sale(1, starts_in_s=600),
        "open": shop.create_sale(1, external_id="Drop 1"),
        "sold_out": shop.create_sale(0),
        "paused": shop.create_sale(1),
        "ended": shop.create_sale(1),
        "draft": shop.create_sale(1, draft=True, external_id="Drop 2"),
    }
    shop.operate("POST", f"sales/{sales['paused']}/pause")
    shop.operate("POST", f"sales/{sales['ended']}/end")
    for state in STATES:
        (row,) = shop.operate("GET", f"sales?state={state.upper()}").json()["results"]
        assert (row["id"], row["state"]) == (sales[state], state)
    assert listed(shop.get("/api/v1/sales?state=paused")) == [sales["paused"]]
    assert listed(shop.get("/api/v1/sales?external_id=Drop 1")) == [sales["open"]]
    assert listed(shop.get("/api/v1/sales?external_id=Drop 2")) == []
    for query in ("state=draft", "external_id=%00"):
        assert code(shop.get(f"/api/v1/sales?{query}")) == "invalid_request"
    taken = shop.operate("PATCH", f"sales/{sales['paused']}", {"external_id": " Drop 2"})
    assert list(taken.json()["errors"]) == ["external_id"]


def test_orders_are_found_by_the_shops_own_names(shop):
    sale = shop.create_sale({"A": 2, "B": 2})
    first, second = (
        ordered(shop, sale, "a", sku="A", reference="cart"),
        ordered(shop, sale, "b", sku="B"),
    )
    shop.pay(second)
    for query, order in {
        "sku=a": first,
        "reference=cart": first,
        "buyer=b": second,
        "status=paid": second,
    }.items():
        assert listed(shop.operate("GET", f"orders?{query}")) == [order["id"]]


@pytest.mark.parametrize(
    ("sent", "right"),
    [
        ("per_buyer_limt", "per_buyer_limit"),
        ("perBuyerLimit", "per_buyer_limit"),
        ("Stock ", "stock"),
        ("stcok", "stock"),
        ("start_at", "starts_at"),
        ("goods_id", "goods"),
        ("variant", "variants"),
        ("note", None),
        ("created_at", None),
        ("id", None),
    ],
)
def test_which_names_are_misspellings(sent, right):
    assert (
        meant(sent, ["per_buyer_limit", "stock", "starts_at", "goods", "variants", "sku"]) == right
    )


def test_the_refusal_of_a_misspelt_name_suggests_the_real_one(shop):
    sale = shop.create_sale(5, sold=9)
    patch = partial(shop.operate, "PATCH")
    for answer, right in [
        (patch(f"sales/{sale}", {"per_buyer_limt": 3}), "per_buyer_limit"),
        (patch(f"goods/{shop.sale(sale)['goods']}", {"pictureUrl": ""}), "picture_url"),
        (
            shop.operate("POST", f"sales/{sale}/stock", {"delta": 1, "reason": "r", "SKU": ""}),
            "sku",
        ),
        (shop.operate("GET", "orders?sale_id=1"), "sale"),
        (shop.operate("GET", "payments?status=applied"), "state"),
        (shop.buy(sale, "a", "k", quantiy=2), "quantity"),
    ]:
        assert (code(answer), f"Did you mean {right}?" in answer.text) == ("invalid_request", True)
