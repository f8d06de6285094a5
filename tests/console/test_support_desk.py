"""Checks that support staff can find an order, read its story, and follow every link they see."""

import re

import pytest
from django.contrib.auth.models import Permission, User
from django.db import connection
from redis import RedisError

from inventory.live.keys import sale_client, sale_key
from loadtests.shop import wait_for
from orders import outbox
from orders.models import Event, Order
from tests.console.browsing import Page
from tests.support import later, ordered, tamper

pytestmark = pytest.mark.usefixtures("stores")
SALES = "/admin/inventory/sale"


@pytest.fixture
def order(shop):
    """Makes an order that was extended, paid twice and refunded, in a sale that has ended."""
    sale = shop.create_sale({"41": 2, "42": 2}, title="跑鞋")
    shop.operate("PATCH", "goods/" + str(shop.sale(sale)["goods"]), {"name": "鞋"})
    order = ordered(shop, sale, "张三", "1", sku="41", reference="购物车-7")
    ordered(shop, sale, "李四", "2", sku="42")
    path = f"orders/{order['id']}"
    shop.operate("POST", f"{path}/extend", {"pay_by": later(days=1).isoformat(), "reason": "银行"})
    shop.pay(order, payment_id="支付-1")
    shop.pay(order, payment_id="支付-2")
    shop.operate(
        "POST", f"{path}/refund", {"reason": "退货", "restock": True, "payment_id": "支付-1"}
    )
    shop.operate("POST", f"sales/{sale}/end")
    outbox.unpack()
    return order


def crawl(client, **headers):
    """Follows the links from the admin's first page, and returns a page for each shape of URL."""
    pages, waiting = {}, ["/admin/"]
    while waiting:
        path = waiting.pop()
        if (shape := re.sub(r"\d+|(?<==)[^&]*", "", path)) not in pages:
            response = client.get(path, follow=True, headers={"Accept": "text/html", **headers})
            assert response.status_code == 200, path
            pages[shape] = None if response.streaming else Page(response)
            links = [] if response.streaming else pages[shape].links
            waiting += [
                link for link in links if re.match(r"/admin/(?!.*_(changelist|popup|to))", link)
            ]
    return {shape: page for shape, page in pages.items() if page}


def test_an_orders_page_tells_its_whole_story(admin_client, order):
    response = admin_client.get(f"/admin/orders/order/{order['id']}/change/")
    story = [moment.text for moment in response.context["timeline"]]
    webhooks = [text.removeprefix("Webhook order.") for text in story if "Webhook" in text]
    assert webhooks == ["created", "extended", "paid", "refund_due", "refunded"]
    beginnings = [text[:12] for text in story if "Webhook" not in text]
    assert beginnings[:2] == ["Placed", "Extended fro"]
    assert {"Paid", "Payment 支付-1", "Payment 支付-2", "Order refund", "Refunded, un"} < set(
        beginnings
    )
    assert 'class="owed"' in response.text
    assert "icon-yes" not in response.text + admin_client.get("/admin/orders/order/").text


def test_rows_are_found_by_what_support_would_paste(admin_client, order):
    def found(path, term):
        return admin_client.get(f"/admin/{path}/", {"q": term}).context["cl"].result_list

    wide = order["id"].translate({digit: digit + 0xFEE0 for digit in range(48, 58)})
    checkout = f"https://shop.example/pay?order={order['id']}&x=1"
    for term in (wide, checkout, f"订单号：{order['id']}", " 张三", "购物车-7", "支付-2\t"):
        assert [str(row.pk) for row in found("orders/order", term)] == [order["id"]], term
        paths = ("orders/payment", "orders/event", "inventory/stockmovement")
        assert [len(found(path, term)) for path in paths] == [2, 5, 1], term
    event = Event.objects.first()
    assert list(found("orders/event", event.webhook_id.upper())) == [event]
    Order.objects.filter(buyer="李四").update(buyer="Ann@Example.com")
    assert len(found("orders/order", "ann@example.com")) == 1
    for term in (f"#{order['sale']} 跑鞋", f"https://x.example/sales/{order['sale']}/", "42", "跑"):
        assert [sale.pk for sale in found("inventory/sale", term)] == [order["sale"]], term
    for path, count in (("orders/payment", 2), ("orders/event", 6)):
        assert (
            admin_client.get(f"/admin/{path}/?sale={order['sale']}").context["cl"].result_count
            == count
        )


def test_orders_are_found_by_a_part_in_any_letter_case(admin_client, shop, monkeypatch):
    def search(term):
        return admin_client.get("/admin/orders/order/", {"q": term})

    def found(term):
        return [row.buyer for row in search(term).context["cl"].result_list]

    sale = shop.create_sale(9)
    buyers = ["zhang", "ZHANG Wei", "zhAng.li@x.cn", "王小明", "Émile Ødegård", "50%_off\\"]
    orders = [ordered(shop, sale, buyer, "k", reference=f"Cart-{len(buyer)}") for buyer in buyers]
    (
        shop.pay(orders[3], payment_id="pi_3NxAbC"),
        shop.pay(orders[4], payment_id="pi_3Ny", type="payment.failed"),
    )
    assert found("Zhang") == ["zhang", "zhAng.li@x.cn", "ZHANG Wei"]
    for term in (
        "王小",
        "小明",
        "PI_3NXa",
        "cART-3",
        orders[3]["id"][-9:],
        f"…{orders[3]['id'][-9:]}",
    ):
        assert found(term) == ["王小明"], term
    for term in ("éMILE", "øDEGÅ", "pi_3nY"):
        assert found(term) == ["Émile Ødegård"], term
    assert [found(term) for term in ("%_", "F\\", "x.c")] == [[buyers[5]]] * 2 + [[buyers[2]]]
    for term in (
        "zh_ng",
        "öDEG",
        "(",
        "[a",
        "ß",
        "İ",
        "9" * 19,
        "x" * 3000,
        "\U0010ffff",
        "a b\nc",
    ):
        assert found(term) == [], term
    monkeypatch.setattr("seckill.console.search.MAX_ORDERS", 2)
    assert ["not all of them" in search(term).text for term in ("zh", "王")] == [True, False]


@pytest.mark.parametrize(
    "codenames",
    [
        "view_sale",
        "change_sale add_sale",
        "view_order refund_order",
        "view_payment view_event view_stockmovement",
    ],
)
def test_nobody_is_offered_a_link_that_they_may_not_open(client, order, codenames):
    clerk = User.objects.create_user("clerk", is_staff=True)
    clerk.user_permissions.set(Permission.objects.filter(codename__in=codenames.split()))
    client.force_login(clerk)
    assert len(crawl(client)) >= 5


def test_nothing_is_left_in_english_on_a_chinese_page(admin_client, order):
    names = "Seckill Redis PostgreSQL UTC ID SKU CSV XLSX URL CNY English Shopify UTF GBK Windows"
    names += " WooCommerce JavaScript Control Command Mac LDAP md JPEG PNG WebP GIF AVIF"
    data = "admin example com operator Mechanical keyboard tier gold"
    pages = crawl(admin_client, **{"Accept-Language": "zh-CN"})
    english = {
        text
        for page in pages.values()
        for text in page.texts
        if set(re.findall("[A-Za-z]{2,}", re.sub(r"order\.\w+|[0-9a-f-]{32,}|\w+\*+", "", text)))
        - set(f"{names} {data}".split())
    }
    assert len(pages) > 40
    assert not english, "\n".join(sorted(english))
    tamper(order["sale"], left=9)
    live = admin_client.get(
        f"{SALES}/{order['sale']}/console/live", headers={"Accept-Language": "zh"}
    )
    assert "剩余" in live.json()["verdict"]


def test_a_long_list_never_passes_off_a_partial_count_as_the_whole(admin_client, order):
    with connection.cursor() as cursor:
        cursor.execute(
            """INSERT INTO orders_order (id, sale_id, buyer, idempotency_key, quantity, amount,
                                         currency, status, failure, created_at, pay_by)
               SELECT n, %s, n, '', 1, 1, 'CNY', 'expired', '', now(), now()
               FROM generate_series(1, 10500) AS n""",
            [order["sale"]],
        )
    assert "All 10000+ selected" in admin_client.get("/admin/orders/order/").text
    assert "All 10502 selected" in admin_client.get("/admin/orders/order/?p=20").text


def test_the_charts_totals_are_of_the_whole_sale(admin_client, order):
    live = f"{SALES}/{order['sale']}/console/live"
    wait_for(lambda: admin_client.get(live).json()["totals"]["accepted"] == 2, every=0.2)
    sale_client(order["sale"]).delete(sale_key(order["sale"], "traffic"))
    assert admin_client.get(live).json()["totals"]["ordered"] == 2


def test_a_stalled_redis_is_explained_in_plain_words(admin_client, shop, monkeypatch):
    def stall(*args, **kwargs):
        raise RedisError

    sale = shop.create_sale(5)
    monkeypatch.setattr("inventory.live.state.withdraw", stall)
    change = {"delta": -1, "reason": "r"}
    shown = admin_client.post(f"{SALES}/{sale}/console/stock", change, follow=True).text
    assert "look before you try again" in shown
    assert "same key" not in shown
