"""The books have a row for each movement of money, however and however often it was told."""

import csv
import io
import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.contrib.auth.models import Permission

from orders.models import Notice, Payment
from seckill.api.pagination import NewestFirst
from seckill.features.refunds.books.movements import movements
from seckill.features.refunds.notices import forget_stale_notices
from seckill.features.refunds.tests.desk import act
from tests.providers import STAND_INS, link
from tests.support import code, later, ordered

NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - timedelta(days=30)
EXPORT = "/admin/orders/payment/transactions/"
# Each has its notices as (kind, name, amount, day), and then its rows as (name, day, amount).
CASES = {
    "totals": (
        [("refund", "", 30, 1), ("refund", "", 70, 2), ("refund", "", 70, 3)],
        [("", 1, 30), ("", 2, 40)],
    ),
    "one refund is told in all three ways": (
        [("recorded", "x", 30, 1), ("refund", "", 30, 2), ("refund", "a", 30, 2)],
        [("a", 2, 30)],
    ),
    "one total has two parts": (
        [("refund", "", 70, 1), ("refund", "a", 30, 1), ("refund", "b", 40, 1)],
        [("a", 1, 30), ("b", 1, 40)],
    ),
    "only the second refund has an ID": (
        [("refund", "", 30, 1), ("refund", "b", 20, 5), ("refund", "", 50, 6)],
        [("", 1, 30), ("b", 5, 20)],
    ),
    "a refund fails, and another is made": (
        [("refund", "a", 30, 1), ("unrefunded", "a", None, 2), ("refund", "b", 30, 3)],
        [("a", 1, 30), ("a", 2, -30), ("b", 3, 30)],
    ),
    "a refund fails that was never made": ([("unrefunded", "a", 30, 1)], []),
    "a dispute is won": ([("disputed", "d", 100, 1), ("won", "d", 100, 2)], [("d", 1, 0)]),
    "a dispute is lost, and then won": (
        [("disputed", "d", 100, 1), ("lost", "d", None, 2), ("won", "d", 100, 3)],
        [("d", 2, 100), ("d", 3, -100)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_rows_do_not_depend_on_the_order_of_arrival(name):
    told, expected = CASES[name]
    payment = Payment(amount=Decimal(100), extra_amount=0, refunded_amount=0, currency="USD")
    for telling in itertools.permutations(told):
        notices = []
        for pk, (kind, part, amount, day) in enumerate(telling):
            notices.append(Notice(pk, kind=kind, refund_id=part, amount=amount, currency=""))
            notices[-1].at = notices[-1].occurred_at = NOON + timedelta(days=day)
        found = itertools.chain(*movements(payment, notices).values())
        assert sorted((e.name, (e.at - NOON).days, e.amount) for e in found) == expected, telling


def books(shop, query=""):
    rows, url = [], f"/api/v1/operator/transactions?{query}"
    while url:
        page = shop.get(url, headers=shop.as_operator()).raise_for_status().json()
        rows, url = rows + page["results"], page["next"]
    return rows


def exported(client, **days):
    text = b"".join(client.post(EXPORT, days).streaming_content).decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text)))[1:]


def test_each_currency_adds_up_to_what_the_stand_ins_took_and_gave_back(
    shop, start_provider, admin_client, monkeypatch
):
    monkeypatch.setattr(NewestFirst, "page_size", 4)
    dice, news, trades = random.Random(36), [], []
    stand_ins = {
        name: start_provider(STAND_INS[name]) for name in ("stripe", "alipay", "wechatpay")
    }
    ways = [("stripe", "USD"), ("stripe", "JPY"), ("alipay", "CNY"), ("wechatpay", "RMB")]
    for name, currency in ways:
        provider, sale = stand_ins[name], shop.create_sale(3, price="900", currency=currency)
        for buyer in "abc":
            url = link(shop, ordered(shop, sale, buyer), provider=name)
            assert provider.pay(url)
            trade = provider.visit(url)
            trades.append((currency.replace("RMB", "CNY"), trade))
            told = [provider.notification(trade)]
            for _ in range(dice.randrange(3)):
                told += provider.refund(trade, dice.randrange(1, trade.minor_units // 3))
            if name == "stripe" and trade.refunds and buyer != "a":
                told += provider.fail_refund(trade)
            if name == "stripe" and buyer != "b":
                told += provider.dispute(trade, is_lost=buyer == "a")
            news += [(trade.notify_url, *each) for each in told * 2]
    dice.shuffle(news)
    for url, body, headers in news:
        assert shop.post(url, content=body, headers=headers).status_code == 200
    forget_stale_notices(now=later(days=9))

    rows, expected, found = books(shop), Counter(), Counter()
    for currency, trade in trades:
        unit = Decimal(1) if currency == "JPY" else Decimal("0.01")
        expected[currency, "payment"] += trade.minor_units * unit
        expected[currency, "refund"] -= sum(trade.refunds.values()) * unit
        expected[currency, "dispute"] -= trade.lost * unit
    for row in rows:
        found[row["currency"], row["kind"]] += Decimal(row["amount"])
    assert found == expected
    named = [row for row in rows if row["kind"] == "refund" and row["provider"] != "alipay"]
    made = [name for _, trade in trades for name in trade.refunds if not name.startswith("ali")]
    assert sorted(row["id"] for row in named if Decimal(row["amount"]) < 0) == sorted(made)
    assert any(Decimal(row["amount"]) > 0 for row in named)  # The seed has a refund that fails.
    assert [line[6] for line in exported(admin_client)] == [row["amount"] for row in rows]
    assert books(shop, "provider=alipay") == [row for row in rows if row["provider"] == "alipay"]
    assert books(shop, f"sale={sale}") == [row for row in rows if row["provider"] == "wechatpay"]


def test_a_period_has_the_rows_of_its_own_days_whatever_became_of_the_payment(shop, admin_client):
    def day(number):
        return (NOON + timedelta(days=number)).isoformat()

    def brief(query):
        return [(row["kind"], row["id"], row["amount"]) for row in books(shop, query)]

    order = ordered(shop, shop.create_sale(1, price="100"), "a")
    shop.pay(order, payment_id="=1+1", paid_at=day(0))
    assert code(act(shop, order, "refund", amount="30")) == 200
    refund = {"type": "payment.refunded", "payment_id": "=1+1", "refund_id": "007"}
    shop.pay(order, **refund, amount="30", occurred_at=day(2))
    shop.pay(order, payment_id="twice", paid_at="0001-01-01T00:00:00Z")
    shop.pay(order, payment_id="declined", type="payment.failed")
    shop.pay(order | {"id": "12345"}, payment_id="stray", amount="5")
    shop.operate("POST", f"payments/{Payment.objects.get(payment_id='twice').pk}/refunded")
    # An earlier release kept no notice of this refund.
    Payment.objects.filter(payment_id="stray").update(refunded_amount=5, refunded_at=day(4))

    assert brief(f"until={day(2)}") == [("payment", "=1+1", "100.00")]
    assert brief(f"since={day(2)}&until={day(3)}") == [("refund", "007", "-30.00")]
    assert brief(f"since={day(3)}&until={day(5)}") == [("refund", None, "-5.00")]
    assert brief(f"since={day(5)}&provider=shop") == [
        ("payment", "stray", "5.00"),
        ("payment", "twice", "100.00"),
        ("refund", None, "-100.00"),
    ]
    assert {row["order_id"] for row in books(shop, "payment_id=stray")} == {None}
    ((kind, _, *cells),) = exported(admin_client, first=day(2)[:10], last=day(2)[:10])
    assert (kind, cells) == (
        "refund",
        ["shop", "'=1+1", "007\t", f"{order['id']}\t", "-30.00", "CNY"],
    )

    backwards = f"since={day(1)}&until={day(0)}"
    for query in ("kind=refund", "provider=strip", "since=", "until=soon", "cursor=x", backwards):
        assert code(shop.operate("GET", f"transactions?{query}")) == "invalid_request", query
    for last, cause in (("2020-01-01", "before the first"), ("9999-12-31", "2999")):
        assert cause in admin_client.post(EXPORT, {"first": "2021-01-01", "last": last}).text


def test_the_export_needs_the_right_to_see_payments(db, client, django_user_model):
    clerk = django_user_model.objects.create_user("clerk", is_staff=True)
    client.force_login(clerk)
    assert client.post(EXPORT).status_code == 403
    clerk.user_permissions.add(Permission.objects.get(codename="view_payment"))
    assert EXPORT in client.get("/admin/orders/payment/").text
    assert exported(client) == []
