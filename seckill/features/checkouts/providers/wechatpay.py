"""WeChat Pay's APIv3 signs each message in its headers, and gives amounts in fen.

A computer gets a Native checkout, whose link is shown as a QR code. A phone gets an H5 checkout.

WeChat Pay has no Python SDK of its own, and the community's cannot use a `Client`. The tests
compare these requests with that one's.
"""

import base64
import contextlib
import secrets
import time
from datetime import timedelta, timezone
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.utils.translation import gettext_lazy as _

from inventory.common.client import Client, Declined, NoAnswer
from inventory.common.errors import Code, Problem
from inventory.common.money import decimals_of
from orders.models import Checkout, Notice, Payment
from orders.payments.facts import REFUND_FAILED, REFUNDED, SUCCEEDED, Callback
from orders.payments.senders import Headers, Receipt, json_receipt
from seckill.features.checkouts.providers.base import (
    Opened,
    Provider,
    State,
    Verdict,
    forged,
    is_fresh,
    is_signed_by,
    minor_units,
    other_merchant,
    sign,
)

BEIJING = timezone(timedelta(hours=8))
MAX_DESCRIPTION_BYTES = 127
_TRADES = "/v3/pay/transactions"
_PAID, _CLOSED = ("SUCCESS", "REFUND"), ("CLOSED", "REVOKED")
_REFUND_KINDS = {"SUCCESS": REFUNDED, "ABNORMAL": REFUND_FAILED, "CLOSED": REFUND_FAILED}


class _Sealed(msgspec.Struct):
    ciphertext: str
    nonce: str
    associated_data: str | None = None


class _Envelope(msgspec.Struct):
    resource: _Sealed
    create_time: str | None = None


class _Amount(msgspec.Struct):
    total: int  # The total is what the shop asked for, before any coupon.
    refund: int = 0
    currency: str = "CNY"

    def money(self, minor_units: int) -> str:
        return str(Decimal(minor_units).scaleb(-decimals_of(self.currency)))


class _Resource(msgspec.Struct):
    """A resource is a trade or a refund."""

    mchid: str = ""
    sub_mchid: str = ""
    out_trade_no: str = ""
    transaction_id: str = ""
    trade_state: str = ""
    refund_id: str = ""
    refund_status: str = ""
    success_time: str | None = None
    amount: Any = None  # An unpaid trade may have none, or only a part of an `_Amount`.


class _Refusal(Exception):
    """WeChat Pay answered with this status and code."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(f"HTTP {status} {code}: {message}")
        self.status = status


class WeChatPay(Provider):
    name = "wechatpay"
    label = _("WeChat Pay")
    settings = (
        "SECKILL_WECHATPAY_PUBLIC_KEY",
        "SECKILL_WECHATPAY_APIV3_KEY",
        "SECKILL_WECHATPAY_MCHID",
    )
    checkout_settings = (
        *("SECKILL_WECHATPAY_API_KEY", "SECKILL_WECHATPAY_SERIAL", "SECKILL_WECHATPAY_APP_ID"),
        *settings,
    )
    currency = "CNY"
    lifetimes = timedelta(seconds=90), timedelta(days=6)
    link_lasts = timedelta(minutes=4)  # An H5 link works for five minutes.
    is_bound_to_device, works_inside_wechat = True, False

    def verify(self, headers: Headers, body: bytes) -> None:
        if not _is_from_wechat(headers, body):
            raise forged()

    async def read(self, client: Client, headers: Headers, body: bytes) -> list[Callback]:
        envelope = msgspec.json.decode(body, type=_Envelope)
        found = msgspec.json.decode(_decrypt(envelope.resource), type=_Resource)
        if found.trade_state != "SUCCESS" and found.refund_status not in _REFUND_KINDS:
            return []
        if (merchant := found.sub_mchid or found.mchid) not in settings.SECKILL_WECHATPAY_MCHID:
            raise other_merchant("mchid", merchant)
        if not found.refund_status:
            return self._payment(found)
        amount = msgspec.convert(found.amount, _Amount)
        return self.callbacks(
            _REFUND_KINDS[found.refund_status],
            [found.out_trade_no],
            payment_id=found.transaction_id,
            refund_id=found.refund_id,
            amount=amount.money(amount.refund),
            currency=amount.currency,
            occurred_at=envelope.create_time,
        )

    def success(self, recorded: Payment | Notice | None) -> Receipt:
        return json_receipt({"code": "SUCCESS", "message": "OK"})

    def failure(self, problem: Problem) -> Receipt:
        return json_receipt({"code": "FAIL", "message": str(problem)})

    async def open(self, client: Client, checkout: Checkout) -> Opened:
        title = "".join(letter for letter in checkout.title if letter <= "\uffff")  # No emoji.
        trade: dict[str, Any] = {
            "appid": settings.SECKILL_WECHATPAY_APP_ID,
            "mchid": settings.SECKILL_WECHATPAY_MCHID[0],
            "description": title.encode()[:MAX_DESCRIPTION_BYTES].decode(errors="ignore") or "-",
            "out_trade_no": checkout.name,
            "time_expire": checkout.expires_at.astimezone(BEIJING).isoformat(timespec="seconds"),
            "notify_url": self.notify_url(),
            "amount": {"total": minor_units(checkout.order.amount, 2), "currency": "CNY"},
        }
        try:
            if checkout.device == Checkout.Device.DESKTOP:
                answer = await _call(client, "POST", f"{_TRADES}/native", trade)
                return Opened(answer["code_url"], checkout.name)
            scene = {"payer_client_ip": checkout.address, "h5_info": {"type": "Wap"}}
            answer = await _call(client, "POST", f"{_TRADES}/h5", trade | {"scene_info": scene})
        except _Refusal as refusal:
            raise (Declined if refusal.status in (400, 403) else NoAnswer)(refusal) from refusal
        back = quote(checkout.return_url, safe="")
        return Opened(f"{answer['h5_url']}&redirect_url={back}", checkout.name)

    async def ask(self, client: Client, checkout: Checkout) -> Verdict:
        path = f"{_TRADES}/out-trade-no/{checkout.name}?mchid={settings.SECKILL_WECHATPAY_MCHID[0]}"
        try:
            trade = msgspec.convert(await _call(client, "GET", path), _Resource)
        except _Refusal as refusal:
            raise (Declined if refusal.status == 404 else NoAnswer)(refusal) from refusal
        if trade.trade_state in _PAID:
            return Verdict(State.PAID, self._payment(trade))
        return Verdict(State.CLOSED if trade.trade_state in _CLOSED else None)

    async def close(self, client: Client, checkout: Checkout) -> Verdict:
        path, mchid = f"{_TRADES}/out-trade-no/{checkout.name}", settings.SECKILL_WECHATPAY_MCHID[0]
        try:
            await _call(client, "POST", f"{path}/close", {"mchid": mchid})
        except _Refusal as refusal:
            if not (verdict := await self.ask(client, checkout)).state:
                raise NoAnswer(refusal) from refusal
            return verdict
        # The answer to a closing is empty, and does not say that the trade was unpaid.
        verdict = await self.ask(client, checkout)
        return verdict if verdict.state else Verdict(State.CLOSED)

    def qr_content(self, checkout: Checkout) -> str:
        return checkout.url if checkout.device == Checkout.Device.DESKTOP else ""

    def _payment(self, trade: _Resource) -> list[Callback]:
        amount = msgspec.convert(trade.amount, _Amount)
        return self.callbacks(
            SUCCEEDED,
            [trade.out_trade_no],
            remote_id=trade.out_trade_no,
            payment_id=trade.transaction_id,
            amount=amount.money(amount.total),
            currency=amount.currency,
            paid_at=trade.success_time,
        )


async def _call(client: Client, method: str, path: str, content: object = None) -> dict[str, Any]:
    body = msgspec.json.encode(content) if content else b""
    timestamp, nonce = int(time.time()), secrets.token_hex(16)
    message = f"{method}\n{path}\n{timestamp}\n{nonce}\n".encode() + body + b"\n"
    fields = {
        "mchid": settings.SECKILL_WECHATPAY_MCHID[0],
        "nonce_str": nonce,
        "signature": sign(settings.SECKILL_WECHATPAY_API_KEY, message),
        "timestamp": timestamp,
        "serial_no": settings.SECKILL_WECHATPAY_SERIAL,
    }
    credentials = ",".join(f'{name}="{value}"' for name, value in fields.items())
    headers = dict.fromkeys(("Accept", "Content-Type"), "application/json")
    headers["Authorization"] = f"WECHATPAY2-SHA256-RSA2048 {credentials}"
    if key_id := settings.SECKILL_WECHATPAY_PUBLIC_KEY_ID:
        headers["Wechatpay-Serial"] = key_id  # This chooses the key that signs the answer.
    response = await client.send(method, settings.SECKILL_WECHATPAY_API_URL + path, headers, body)
    if response.status >= 500:
        raise NoAnswer(f"HTTP {response.status}")
    answer = msgspec.json.decode(response.body or b"{}", type=dict)
    # "No such trade" is verified too, since that is the answer that `preflight` gets.
    is_relied_on = response.status < 300 or response.status == 404
    if is_relied_on and not _is_from_wechat(response.headers, response.body):
        signer = response.headers.get("wechatpay-serial", "nobody")
        raise NoAnswer(
            f"SECKILL_WECHATPAY_PUBLIC_KEY does not verify its answer, signed by {signer}. "
            "A public key needs SECKILL_WECHATPAY_PUBLIC_KEY_ID"
        )
    if response.status >= 300:
        raise _Refusal(response.status, answer.get("code", ""), answer.get("message", ""))
    return answer


def _is_from_wechat(headers: Headers, body: bytes) -> bool:
    timestamp, nonce, signature = (
        headers.get(f"wechatpay-{name}", "") for name in ("timestamp", "nonce", "signature")
    )
    message = f"{timestamp}\n{nonce}\n".encode("latin-1") + body + b"\n"
    keys = settings.SECKILL_WECHATPAY_PUBLIC_KEY
    return is_fresh(timestamp) and is_signed_by(keys, signature, message)


def _decrypt(sealed: _Sealed) -> bytes:
    ciphertext = base64.b64decode(sealed.ciphertext)
    context = (sealed.associated_data or "").encode()
    for key in settings.SECKILL_WECHATPAY_APIV3_KEY:
        with contextlib.suppress(InvalidTag):
            return AESGCM(key).decrypt(sealed.nonce.encode(), ciphertext, context)
    raise Problem(Code.INVALID_REQUEST, "SECKILL_WECHATPAY_APIV3_KEY does not decrypt this.")
