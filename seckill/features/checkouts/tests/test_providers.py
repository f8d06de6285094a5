"""Each provider's notifications, signed by its Python SDK. The real services are never reached."""

import base64
import json
import time
from urllib.parse import urlencode

import pytest
from alipay import AliPay
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.core.exceptions import ImproperlyConfigured
from wechatpayv3.core import Core
from wechatpayv3.utils import rsa_sign

from config import environment
from loadtests.stand_ins.stripe import WEBHOOK_SECRET
from orders.models import Notice, Payment, RefusedCallback
from orders.payments.apply import apply_waiting_payments
from seckill.features.refunds.notices import apply_notices, forget_stale_notices
from seckill.management.startup import check_configuration
from tests.providers import from_stripe, intent, session
from tests.support import assert_sound, code, expire_all, later, ordered, settle, win
from tests.tokens import public_pem

KEY = rsa.generate_private_key(65537, 2048)
PRIVATE_PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
APIV3_KEY = "k" * 32


@pytest.fixture
def providers(settings):
    bare_base64 = "".join(public_pem(KEY).splitlines()[1:-1])  # As Alipay's console shows it.
    settings.SECKILL_STRIPE_WEBHOOK_SECRET = ["whsec_old", WEBHOOK_SECRET]
    settings.SECKILL_ALIPAY_PUBLIC_KEY = environment.rsa_keys(bare_base64)
    settings.SECKILL_ALIPAY_APP_ID, settings.SECKILL_ALIPAY_SELLER_ID = ["2021"], ["2088"]
    settings.SECKILL_WECHATPAY_PUBLIC_KEY = environment.rsa_keys(public_pem(KEY))
    settings.SECKILL_WECHATPAY_APIV3_KEY = environment.aes_keys(f"{'o' * 32},{APIV3_KEY}")
    settings.SECKILL_WECHATPAY_MCHID = ["1900"]


@pytest.fixture
def order(shop, providers):
    order = ordered(shop, shop.create_sale(1), "a")
    yield order
    assert_sound(order["sale"])


def now_is(shop, order):
    found = shop.order(order["buyer"], order["id"]).json()
    return found["status"], found["refund_due"]


def from_alipay(shop, order, **more):
    form = {"app_id": "2021", "seller_id": "2088", "trade_no": "t1", "out_trade_no": order["id"]}
    form |= {"trade_status": "TRADE_SUCCESS", "total_amount": "9.90", "subject": "键盘 & 鼠标+1"}
    form |= {"gmt_payment": "2026-01-02 11:04:05", "charset": "utf-8"} | more
    sdk = AliPay(
        "2021", app_private_key_string=PRIVATE_PEM, alipay_public_key_string=public_pem(KEY)
    )
    message = "&".join(f"{name}={value}" for name, value in sdk._ordered_data(form))
    if form["charset"] == "utf-8":
        signature = sdk._sign(message)
        assert sdk.verify(dict(form), signature)
    else:  # The SDK signs only UTF-8.
        signature = base64.b64encode(KEY.sign(message.encode("gbk"), padding.PKCS1v15(), SHA256()))
    body = urlencode(form | {"sign": signature, "sign_type": "RSA2"}, encoding=form["charset"])
    return shop.post("/api/v1/payments/alipay", content=body)


def from_wechat(shop, order, *, age_s=0, key=APIV3_KEY, **more):
    resource = {"mchid": "1900", "out_trade_no": order["id"], "transaction_id": "w1"}
    resource |= (
        more
        if "refund_id" in more
        else {"trade_state": "SUCCESS", "amount": {"total": 990, "payer_total": 1}} | more
    )
    sealed = AESGCM(key.encode()).encrypt(b"n" * 12, json.dumps(resource).encode(), b"transaction")
    fields = {"algorithm": "AEAD_AES_256_GCM", "nonce": "n" * 12, "associated_data": "transaction"}
    body = json.dumps(
        {
            "resource_type": "encrypt-resource",
            "resource": fields | {"ciphertext": base64.b64encode(sealed).decode()},
        }
    )
    timestamp = str(int(time.time()) - age_s)
    headers = {
        "Wechatpay-Timestamp": timestamp,
        "Wechatpay-Nonce": "once",
        "Wechatpay-Serial": "PUB_KEY_ID_1",
        "Wechatpay-Signature-Type": "WECHATPAY2-SHA256-RSA2048",
        "Wechatpay-Signature": rsa_sign(KEY, f"{timestamp}\nonce\n{body}\n"),
    }
    sdk = Core(
        "1900", "0", PRIVATE_PEM, key, public_key=public_pem(KEY), public_key_id="PUB_KEY_ID_1"
    )
    assert sdk.callback(headers, body)["resource"] == resource
    return shop.post("/api/v1/payments/wechatpay", content=body, headers=headers)


def test_each_route_is_a_404_until_it_is_wholly_configured(shop, settings):
    settings.SECKILL_ALIPAY_APP_ID = ["2021"]
    for name in ("stripe", "alipay", "wechatpay"):
        assert code(shop.post(f"/api/v1/payments/{name}")) == "not_found"
    with pytest.raises(ImproperlyConfigured, match="SECKILL_ALIPAY_PUBLIC_KEY"):
        check_configuration()


def test_a_payment_link_pays_and_its_refund_is_found_by_the_payment(shop, order):
    large = session(order, custom_text="x" * 100_000)
    assert from_stripe(shop, "checkout.session.completed", large).json() == {"received": True}
    assert (
        code(from_stripe(shop, "payment_intent.succeeded", intent(order), secret="whsec_old"))
        == 200
    )
    assert (now_is(shop, order), Payment.objects.get().provider) == (("paid", False), "stripe")
    for refunded, status in ((400, "paid"), (400, "paid"), (990, "refunded")):
        charge = {
            "id": "ch_1",
            "payment_intent": intent(order)["id"],
            "amount_refunded": refunded,
            "currency": "cny",
        }
        from_stripe(shop, "charge.refunded", charge)
        assert now_is(shop, order) == (status, False)
        assert Payment.objects.get().refunded_amount * 100 == refunded


@pytest.mark.parametrize("first", [0, 1])
def test_shipping_is_understood_whichever_of_stripes_two_events_comes_first(shop, order, first):
    details = {
        "amount_shipping": 595,
        "amount_tax": 90,
        "amount_discount": 0,
    }  # The tax is included.
    events = [
        ("payment_intent.succeeded", intent(order, 1585)),
        ("checkout.session.completed", session(order, amount_total=1585, total_details=details)),
    ]
    assert [code(from_stripe(shop, *events[at])) for at in (first, 1 - first)] == [200, 200]
    assert (now_is(shop, order), Payment.objects.get().state) == (("paid", False), "applied")


def test_a_bank_transfer_extends_the_deadline_until_stripe_has_the_money(shop, order):
    from_stripe(shop, "checkout.session.completed", session(order, payment_status="unpaid"))
    assert shop.order("a", order["id"]).json()["pay_by"] > order["pay_by"]
    assert now_is(shop, order) == ("pending_payment", False)
    from_stripe(shop, "checkout.session.async_payment_succeeded", session(order))
    assert now_is(shop, order) == ("paid", False)


@pytest.mark.parametrize(
    ("currency", "price", "amount"),
    [("JPY", "705", 705), ("JOD", "12.340", 12340), ("ISK", "5", 500), ("MGA", "5.00", 5)],
)
def test_stripes_units(shop, providers, currency, price, amount):
    order = ordered(shop, shop.create_sale(1, currency=currency, price=price), "a")
    from_stripe(shop, "payment_intent.succeeded", intent(order, amount, currency=currency.lower()))
    assert now_is(shop, order) == ("paid", False)


def test_stripes_events_that_are_not_the_shops_money_pay_nothing(shop, order, settings):
    settings.SECKILL_STRIPE_TEST_MODE = False
    succeeded = ("payment_intent.succeeded", intent(order))
    for forgery in ({"secret": "whsec_other"}, {"age_s": 600}):
        assert code(from_stripe(shop, *succeeded, **forgery)) == "unauthenticated"
    for more in ({"livemode": False}, {"account": "acct_1"}, {"type": "customer.created"}):
        assert code(from_stripe(shop, *succeeded, **more)) == 200
    assert not Payment.objects.exists()
    assert not RefusedCallback.objects.exists()
    settings.SECKILL_STRIPE_TEST_MODE = True
    from_stripe(shop, *succeeded, livemode=False)
    assert now_is(shop, order) == ("paid", False)


@pytest.mark.parametrize("charset", ["utf-8", "gbk"])
def test_alipay_pays_once_and_refunds(shop, order, charset):
    for status in ("WAIT_BUYER_PAY", "TRADE_SUCCESS", "TRADE_FINISHED"):
        assert from_alipay(shop, order, trade_status=status, charset=charset).text == "success"
    assert shop.order("a", order["id"]).json()["paid_at"] == "2026-01-02T03:04:05Z"
    from_alipay(shop, order, refund_fee="1.00")
    assert (now_is(shop, order), Payment.objects.get().refunded_amount) == (("paid", False), 1)
    from_alipay(shop, order, trade_status="TRADE_CLOSED", refund_fee="9.90")
    assert now_is(shop, order) == ("refunded", False)


def test_alipay_must_name_the_shop_and_be_unaltered(shop, order):
    for other in ({"app_id": "9"}, {"seller_id": "9"}):
        refused = from_alipay(shop, order, **other)
        assert (refused.status_code, refused.text) == (403, "failure")
    for body in (
        refused.request.content.replace(b"seller_id=9", b"seller_id=2088"),
        b"",
        b"\xff=%",
    ):
        assert shop.post("/api/v1/payments/alipay", content=body).status_code == 401
    assert (Payment.objects.count(), RefusedCallback.objects.count()) == (0, 2)


def test_wechat_pays_and_its_partial_refunds_add_up_in_any_order(shop, order):
    def refund(name, fen):
        amount = {"total": 990, "refund": fen}
        return from_wechat(shop, order, refund_id=name, refund_status="SUCCESS", amount=amount)

    assert refund("r1", 495).json()["code"] == "SUCCESS"  # Before its payment.
    assert from_wechat(shop, order).json()["code"] == "SUCCESS"
    refund("r1", 495)
    assert now_is(shop, order) == ("paid", False)
    refund("r2", 495)
    assert now_is(shop, order) == ("refunded", False)


def test_wechat_must_name_the_shop_and_be_fresh_and_readable(shop, order):
    answers = [
        from_wechat(shop, order, **bad)
        for bad in ({"mchid": "9"}, {"age_s": 600}, {"key": "x" * 32})
    ]
    assert [(each.status_code, each.json()["code"]) for each in answers] == [
        (403, "FAIL"),
        (401, "FAIL"),
        (400, "FAIL"),
    ]
    assert "APIV3_KEY" in RefusedCallback.objects.latest("pk").reason
    assert not Payment.objects.exists()


def test_payments_for_other_goods_are_acknowledged_and_never_owed_back(shop, order):
    like_ours = str(int(order["id"]) + 1)
    for number, name in enumerate(("SO-17", "6735", "20261225123456", "9" * 19, like_ours)):
        other = {"id": name}
        assert from_alipay(shop, other, trade_no=f"t{number}").text == "success"
        assert code(from_wechat(shop, other, transaction_id=f"w{number}")) == 200
        assert (
            code(from_stripe(shop, "payment_intent.succeeded", intent(other, id=f"pi_{number}")))
            == 200
        )
    from_stripe(shop, "charge.refunded", {"id": "ch_9", "amount_refunded": 1, "currency": "usd"})
    apply_waiting_payments(now=later(hours=2))
    apply_notices(notices=Notice.objects.all())
    assert set(Payment.objects.values_list("order_id", "state")) == {(int(like_ours), "unmatched")}
    forget_stale_notices(now=later(days=4))
    assert not Notice.objects.exists()


def test_a_providers_payment_may_come_before_its_order_is_stored(shop, providers):
    sale = shop.create_sale(1)
    order = {"id": win(shop, sale, "a"), "buyer": "a"}
    assert from_alipay(shop, order).text == "success"
    settle(sale)
    assert expire_all() == 0
    apply_waiting_payments(now=later(seconds=0))
    assert now_is(shop, order) == ("paid", False)


@pytest.mark.parametrize("name", ["{}_2", "{}-retry", "SK{}", "2_{}", "{}_99999999999999999"])
@pytest.mark.parametrize("send", [from_alipay, from_wechat])
def test_a_second_attempt_is_found_by_the_id_in_its_name(shop, order, send, name):
    assert code(send(shop, {"id": name.format(order["id"])})) == 200
    assert now_is(shop, order) == ("paid", False)


def test_alipays_refund_also_tells_of_a_payment_whose_notification_was_lost(shop, order):
    from_alipay(shop, order, trade_status="TRADE_CLOSED", refund_fee="9.90")
    assert now_is(shop, order) == ("refunded", False)


def test_wechats_abnormal_refund_is_owed(shop, order):
    from_wechat(shop, order)
    amount = {"total": 990, "refund": 990}
    from_wechat(shop, order, refund_id="r1", refund_status="ABNORMAL", amount=amount)
    assert now_is(shop, order) == ("paid", True)
