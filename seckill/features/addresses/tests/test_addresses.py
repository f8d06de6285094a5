import csv
import io
import logging

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Permission, User
from django.core.exceptions import ValidationError

from loadtests.stand_ins.stripe import StripeStandIn
from seckill.features.addresses.cleaning import clean_address
from tests.support import code, events, expire_all, ordered

HOME = {
    "name": "张伟",
    "phone": "13800138000",
    "country": "CN",
    "region": "浙江省",
    "city": "杭州市",
    "postal_code": "",
    "line1": "西湖区文三路 90 号",
    "line2": "",
}
WORK = HOME | {"line1": "=1+1 Canal Street", "phone": "+8613800138000", "postal_code": "010000"}


def give(shop, order, address, buyer=None, **headers):
    headers |= shop.as_buyer(buyer or order["buyer"])
    return shop.put(f"/api/v1/orders/{order['id']}/address", json=address, headers=headers)


def changes(shop):
    return [each["data"] for each in events(shop) if each["type"] == "order.address_changed"]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ({"phone": "＋８６　１３８－００１３－８０００"}, {"phone": "+8613800138000"}),
        ({"phone": "\u202a+44 (0)20 7946\u20110000 ext. 12\u202c"}, {"phone": "+442079460000x12"}),
        ({"country": " 中国 ", "line2": None}, {}),
        ({"country": "ｃｎ", "line1": " 西湖区文三路\n90　号"}, {}),
        (
            {"country": "U.S.A.", "postal_code": "０２１３４"},
            {"country": "US", "postal_code": "02134"},
        ),
        (
            {"country": "hong kong", "region": "", "city": ""},
            {"country": "HK", "region": "", "city": ""},
        ),
        (
            {"country": "UK", "region": "", "postal_code": "sw1a 1aa"},
            {"country": "GB", "region": "", "postal_code": "SW1A 1AA"},
        ),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, stored):
    assert clean_address(HOME | typed) == HOME | stored


@pytest.mark.parametrize(
    ("typed", "part"),
    [
        ({"country": "Atlantis"}, "country"),
        ({"country": "US"}, "postal_code"),
        ({"region": "\u200b "}, "region"),
        ({"phone": "ask my mother"}, "phone"),
        ({"postal_code": "杭州"}, "postal_code"),
    ],
)
def test_a_wrong_part_is_named(typed, part):
    with pytest.raises(ValidationError) as refusal:
        clean_address(HOME | typed)
    assert list(refusal.value.message_dict) == [part]


def test_the_buyer_gives_it_before_paying_and_support_corrects_it_afterwards(
    shop, start_provider, redis, caplog
):
    caplog.set_level(logging.INFO)
    start_provider(StripeStandIn)
    sale = shop.create_sale(1, needs_address=True)
    order = ordered(shop, sale, "a")
    assert (shop.sale(sale)["needs_address"], order["needs_address"]) == (True, True)
    assert code(shop.checkout("a", order["id"])) == "address_required"
    assert give(shop, order, HOME, "b").status_code == 404
    for wrong in (
        {"phone": "张伟"},
        {"line1": "张伟" * 101},
        {"city": "张伟\0"},
        {"name": ["张伟"]},
    ):
        refusal = give(shop, order, HOME | wrong)
        assert (refusal.status_code, list(refusal.json()["errors"])) == (400, list(wrong))
        assert "张伟" not in str(refusal.json())

    key = {"Idempotency-Key": "first"}
    assert give(shop, order, WORK, **key).json()["address"] == WORK
    assert give(shop, order, HOME).json()["address"] == HOME
    assert give(shop, order, WORK, **key).json()["address"] == HOME  # A late retry undoes nothing.
    assert shop.checkout("a", order["id"]).status_code == 200
    shop.pay(order)
    assert give(shop, order, HOME).status_code == 200
    assert code(give(shop, order, WORK)) == "invalid_transition"

    path, headers = f"/api/v1/operator/orders/{order['id']}/address", shop.as_operator() | key
    assert shop.put(path, json=WORK, headers=headers).json()["address"] == WORK
    assert shop.order("a", order["id"]).json()["address"] == WORK
    heard = [(each["status"], each["address"], "actor" in each) for each in changes(shop)]
    assert heard[1:] == [("pending_payment", HOME, False), ("paid", WORK, True)]
    paid = next(each for each in events(shop) if each["type"] == "order.paid")
    assert paid["data"]["address"] == HOME
    history = LogEntry.objects.get(object_id=order["id"]).change_message
    answers = [redis.hgetall(name) for name in redis.scan_iter("seckill:once:*")]
    assert "13800138000" not in f"{history} {answers} {[vars(each) for each in caplog.records]}"


def test_a_paid_order_takes_a_missing_address_once_and_other_orders_take_none(shop):
    sale = shop.create_sale(3, needs_address=True)
    free = ordered(shop, shop.create_sale(1, needs_address=True, price="0"), "a")
    called_back, expired = ordered(shop, sale, "a"), ordered(shop, sale, "b")
    shop.pay(called_back)
    expire_all()
    for order in (free, called_back):
        assert give(shop, order, HOME).json()["status"] == "paid"
        assert code(give(shop, order, WORK)) == "invalid_transition"
    for order in (expired, ordered(shop, shop.create_sale(1), "a")):
        assert code(give(shop, order, HOME)) == "invalid_transition"
    assert [each["id"] for each in changes(shop)] == [free["id"], called_back["id"]]


def test_the_admin_corrects_it_with_a_permission_and_exports_a_parcel(shop, client):
    variants = [{"sku": "LJ-250", "name": "250 g", "price": "9.90", "stock": 2}]
    sale = shop.create_sale({}, needs_address=True, title="龙井", variants=variants)
    order = ordered(shop, sale, "a", sku="LJ-250")
    shop.pay(order, payment_id="pay-1")
    assert shop.operate("PATCH", f"sales/{sale}", {"title": "Renamed"}).status_code == 200
    clerk = User.objects.create_user("clerk", is_staff=True)
    clerk.user_permissions.add(Permission.objects.get(codename="view_order"))
    client.force_login(clerk)
    orders = "/admin/orders/order/"
    act = f"{orders}{order['id']}/act/readdress/"
    assert client.post(act, WORK).status_code == 403
    clerk.user_permissions.add(Permission.objects.get(codename="readdress_order"))
    assert "A parcel needs this." in client.post(act, WORK | {"city": ""}).text
    assert "Canal Street" in client.post(act, WORK, follow=True).text
    assert "Canal Street" in client.get(act).text

    export = client.post(orders, {"action": "export", "_selected_action": order["id"]})
    (row,) = csv.DictReader(io.StringIO(export.getvalue().decode("utf-8-sig")))
    assert (row["name"], row["variant_name"], row["payment_id"]) == ("龙井", "250 g", "pay-1")
    assert (row["address_line1"], row["address_postal_code"]) == ("'=1+1 Canal Street", "010000\t")

    assert shop.operate("POST", f"orders/{order['id']}/refund", {"reason": "Lost"}).is_success
    export = client.post(orders, {"action": "export", "_selected_action": order["id"]})
    assert b'"pay-1"' in export.getvalue()
