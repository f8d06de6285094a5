"""Unknown fields and filters are accepted, and named in Seckill-Ignored."""

import pytest

from tests.conftest import ORIGIN
from tests.support import ordered


def ignored(response):
    assert response.is_success, response.text
    return response.headers.get("seckill-ignored")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("sales?ordering=-price&state=open", "ordering"),
        ("sales?state=open&cursor=99999999", None),
        ("sales?state=ended&state=open", "state=ended"),
        ("sales/{sale}?fields=price", "fields"),
        ("orders?sale={sale}&page=2&limit=", "page, limit"),
        ("orders/{order}?expand=sale", "expand"),
        ("sales/{sale}/purchases/{order}?wait=5", "wait"),
        ("operator/orders?sale={sale}&颜色=红", "%E9%A2%9C%E8%89%B2"),
        ("operator/orders/{order}?cursor=1", "cursor"),
        ("operator/events?after=0&type=order.paid", "type"),
        ("operator/sales/{sale}/report", None),
    ],
)
def test_filters(shop, path, expected):
    sale = shop.create_sale(1)
    path = path.format(sale=sale, order=ordered(shop, sale, "a")["id"])
    headers = shop.as_operator() if path.startswith("operator") else shop.as_buyer("a")
    assert ignored(shop.get(f"/api/v1/{path}", headers=headers)) == expected


def test_an_operators_fields_at_any_depth_and_those_that_cannot_be_written(shop):
    sale = f"sales/{shop.create_sale({'S': 1, 'M': 1}, draft=True)}"
    variants = [{"sku": sku, "stock": 2, "colour": "red"} for sku in "SM"]
    change = {"title": "t", "sold": 5, "tags": ["x"], "variants": variants}
    assert ignored(shop.operate("PATCH", sale, change)) == "sold, tags, variants.colour"
    assert ignored(shop.operate("PATCH", sale, {"draft": False})) is None
    assert ignored(shop.operate("POST", f"{sale}/pause", {"reason": "lunch"})) == "reason"
    restock = {"delta": 1, "reason": "r", "sku": "S", "warehouse": 4}
    assert ignored(shop.operate("POST", f"{sale}/stock", restock)) == "warehouse"
    assert ignored(shop.operate("POST", "goods", {"name": "n", "weight": 1})) == "weight"


def test_a_buyers_and_a_payers_fields(either_shop):
    shop, sale = either_shop, either_shop.create_sale(5)
    assert ignored(shop.buy(sale, "a", "k", quantity=1, coupon="HALF")) == "coupon"
    assert ignored(shop.buy(sale, "b", "k", quantity=1)) is None
    assert ignored(shop.pay(ordered(shop, sale, "c"), fee="0.30")) == "data.fee"
    room = f"/api/v1/sales/{shop.create_sale(1, entry='queue')}/queue"
    assert ignored(shop.put(room, json={"size": "M"}, headers=shop.as_buyer("a"))) == "size"


def test_names_stay_text_and_the_header_stays_short(shop):
    sale = shop.create_sale(5)
    hostile = shop.buy(sale, "a", "k", **{"a\r\nSet-Cookie: x,y": 1})
    assert ignored(hostile) == "a%0D%0ASet-Cookie%3A%20x%2Cy"
    many = ignored(shop.buy(sale, "b", "k", **{f"unknown{n}": 1 for n in range(900)}))
    assert (many[:9], many[-5:], len(many) < 1010) == ("unknown0,", ", ...", True)


def test_a_shops_own_page_may_read_the_header(shop):
    answer = shop.get("/api/v1/sales?x=1", headers={"Origin": ORIGIN})
    assert "Seckill-Ignored" in answer.headers["access-control-expose-headers"]
