"""WeChat Pay's APIv3 notification is signed in its headers and encrypted, with amounts in fen."""

import base64
import contextlib
from decimal import Decimal

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings

from inventory.common.errors import Code, Problem
from inventory.common.money import decimals_of
from orders.models import Notice, Payment
from orders.payments.facts import REFUNDED, SUCCEEDED, Callback
from orders.payments.providers.base import (
    Headers,
    Provider,
    Reply,
    forged,
    is_fresh,
    is_signed_by,
    json_reply,
    other_merchant,
)


class _Sealed(msgspec.Struct):
    ciphertext: str
    nonce: str
    associated_data: str | None = None


class _Envelope(msgspec.Struct):
    resource: _Sealed


class _Amount(msgspec.Struct):
    total: int  # The total is what the shop asked for, before any coupon.
    refund: int = 0
    currency: str = "CNY"

    def money(self, minor_units: int) -> str:
        return str(Decimal(minor_units).scaleb(-decimals_of(self.currency)))


class _Resource(msgspec.Struct):
    mchid: str = ""
    sub_mchid: str = ""
    out_trade_no: str = ""
    transaction_id: str = ""
    trade_state: str = ""
    refund_id: str = ""
    refund_status: str = ""
    success_time: str | None = None


class WeChatPay(Provider):
    name = "wechatpay"
    settings = (
        "SECKILL_WECHATPAY_PUBLIC_KEY",
        "SECKILL_WECHATPAY_APIV3_KEY",
        "SECKILL_WECHATPAY_MCHID",
    )

    def verify(self, headers: Headers, body: bytes) -> None:
        timestamp, nonce, signature = (
            headers.get(f"wechatpay-{name}", "") for name in ("timestamp", "nonce", "signature")
        )
        message = f"{timestamp}\n{nonce}\n".encode("latin-1") + body + b"\n"
        keys = settings.SECKILL_WECHATPAY_PUBLIC_KEY
        if not (is_fresh(timestamp) and is_signed_by(keys, signature, message)):
            raise forged()

    def read(self, headers: Headers, body: bytes) -> list[Callback]:
        opened = _decrypt(msgspec.json.decode(body, type=_Envelope).resource)
        found = msgspec.json.decode(opened, type=_Resource)
        if "SUCCESS" not in (found.trade_state, found.refund_status):
            return []
        if (merchant := found.sub_mchid or found.mchid) not in settings.SECKILL_WECHATPAY_MCHID:
            raise other_merchant("mchid", merchant)
        amount = msgspec.convert(msgspec.json.decode(opened).get("amount"), _Amount)
        facts = {"payment_id": found.transaction_id, "currency": amount.currency}
        if found.refund_status:
            facts |= {"refund_id": found.refund_id, "amount": amount.money(amount.refund)}
            return self.callbacks(REFUNDED, found.out_trade_no, **facts)
        facts["amount"] = amount.money(amount.total)
        return self.callbacks(SUCCEEDED, found.out_trade_no, **facts, paid_at=found.success_time)

    def success(self, recorded: Payment | Notice | None) -> Reply:
        return json_reply({"code": "SUCCESS", "message": "OK"})

    def failure(self, problem: Problem) -> Reply:
        return json_reply({"code": "FAIL", "message": str(problem)})


def _decrypt(sealed: _Sealed) -> bytes:
    ciphertext = base64.b64decode(sealed.ciphertext)
    context = (sealed.associated_data or "").encode()
    for key in settings.SECKILL_WECHATPAY_APIV3_KEY:
        with contextlib.suppress(InvalidTag):
            return AESGCM(key).decrypt(sealed.nonce.encode(), ciphertext, context)
    raise Problem(Code.INVALID_REQUEST, "SECKILL_WECHATPAY_APIV3_KEY does not decrypt this.")
