"""An unknown name is refused wherever ignoring it could do harm."""

import pytest

from tests.support import code, left, ordered


def named(response):
    assert code(response) == "invalid_request", response.text
    return list(response.json()["errors"])


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("orders?created_before=2020-01-01", "created_before"),
        ("orders?sale={sale}&颜色=红", "颜色"),
        ("orders?status=paid&status=expired", "status"),
        ("orders?buyer=", "buyer"),
        ("orders?sale={sale}&status", "status"),
        ("payments?owed=%20", "owed"),
        ("blocks?buyer=", "buyer"),
        ("events?after=x", "after"),
        ("orders/{order}?cursor=1", "cursor"),
        ("events?after=0&type=order.paid", "type"),
        ("events?cursor=1", "cursor"),
        ("goods?name=Tea", "name"),
        ("blocks?reason=bot", "reason"),
        ("entries?size=M", "size"),
        ("payments?provider=stripe", "provider"),
        ("sales?limit=1", "limit"),
        ("sales/{sale}/report?format=csv", "format"),
    ],
)
def test_an_operators_unknown_or_empty_filter(shop, path, name):
    sale = shop.create_sale(1)
    path = path.format(sale=sale, order=ordered(shop, sale, "a")["id"])
    assert named(shop.operate("GET", path)) == [name]


def test_an_empty_cursor_is_the_first_page(shop):
    ordered(shop, shop.create_sale(1), "a")
    for path in ("orders?cursor=", "events?after="):
        assert len(shop.operate("GET", path).json()["results"]) == 1


def test_an_operators_unknown_field_at_any_depth_changes_nothing(shop):
    sale = f"sales/{shop.create_sale({'S': 1, 'M': 1}, draft=True)}"
    before = shop.operate("GET", sale).json()
    variants = [{"sku": sku, "stock": 2, "colour": "red"} for sku in "SM"]
    assert "colour" in shop.operate("PATCH", sale, {"variants": variants}).json()["detail"]
    for method, path, body in [
        ("PATCH", sale, {"title": "t", "x": 1}),
        ("POST", f"{sale}/pause", {"x": 1}),
        ("POST", f"{sale}/pause?x=1", None),
        ("POST", f"{sale}/stock", {"delta": 1, "reason": "r", "sku": "S", "x": 4}),
        ("POST", "goods", {"name": "n", "x": 1}),
        ("POST", "buyers/erase", {"buyer": "a", "x": True}),
        ("DELETE", sale, {"x": 1}),
    ]:
        assert named(shop.operate(method, path, body)) == ["x"]
    assert shop.operate("PATCH", sale, before | {"sold": 5}).json() == before


def test_a_buyers_unknown_field(either_shop):
    shop, sale = either_shop, either_shop.create_sale(5, entry="captcha")
    order = ordered(shop, shop.create_sale(1), "a")["id"]
    for method, path in [
        *(("POST", f"sales/{sale}/{step}") for step in ("purchases", "tickets", "challenges")),
        ("PUT", f"sales/{sale}/entry"),
        ("PUT", f"sales/{shop.create_sale(1, entry='queue')}/queue"),
        ("POST", f"orders/{order}/checkout"),
        ("POST", f"orders/{order}/cancel"),
        ("POST", "sessions"),
    ]:
        headers = shop.as_buyer("a") | {"Idempotency-Key": path}
        assert named(shop.request(method, f"/api/v1/{path}", json={"x": 1}, headers=headers)) == [
            "x"
        ]
    assert left(sale) == 5


def test_the_crowds_query_strings_and_a_callbacks_fields_are_tolerated(shop):
    sale = shop.create_sale(1)
    order = ordered(shop, sale, "a")
    for path in ("sales", f"sales/{sale}", "orders", f"orders/{order['id']}"):
        assert shop.get(
            f"/api/v1/{path}?utm_source=x&stat=1", headers=shop.as_buyer("a")
        ).is_success
    assert shop.pay(order, fee="0.30").json()["state"] == "applied"


def test_the_refusal_stays_short_whatever_the_names(shop):
    sale = shop.create_sale(5)
    assert len(named(shop.buy(sale, "b", "k", **{f"unknown{n}": 1 for n in range(900)}))) == 100
    headers = shop.as_buyer("a") | {"Idempotency-Key": "k", "Content-Type": "application/json"}
    halved = shop.post(
        f"/api/v1/sales/{sale}/purchases", content=rb'{"\ud800": 1}', headers=headers
    )
    assert named(halved) == ["?"]
