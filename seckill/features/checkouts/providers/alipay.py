"""Alipay signs forms with RSA2, gives amounts in yuan, and tells the time in Beijing.

Its checkout is a link that Seckill signs without any call. Alipay learns of the trade only when the
buyer signs in or scans, and until then cannot close it. A cancellation or another checkout must
wait for such a link to lapse, so it lasts only three minutes.

Alipay's SDKs block, and cannot use a `Client`. The tests compare these requests with one of theirs.
"""

import re
from datetime import datetime, timedelta, timezone
from typing import Any
from urllib.parse import parse_qsl, urlencode

import msgspec
from django.conf import settings
from django.utils.translation import gettext_lazy as _

from inventory.common.client import Client, NoAnswer
from inventory.common.errors import Problem
from orders.models import Checkout, Notice, Payment
from orders.models.checkouts import CLOCK_MARGIN
from orders.payments.facts import REFUNDED, SUCCEEDED, Callback
from orders.payments.senders import Headers, Receipt
from seckill.features.checkouts.providers.base import (
    Opened,
    Provider,
    State,
    Verdict,
    forged,
    is_signed_by,
    minor_units,
    other_merchant,
    sign,
)

MAX_FIELDS = 200
BEIJING = timezone(timedelta(hours=8))
_PRODUCTS = {
    Checkout.Device.DESKTOP: ("alipay.trade.page.pay", "FAST_INSTANT_TRADE_PAY"),
    Checkout.Device.MOBILE: ("alipay.trade.wap.pay", "QUICK_WAP_WAY"),
}
_PAID = ("TRADE_SUCCESS", "TRADE_FINISHED")
_DONE, _UNKNOWN_TRADE = "10000", "ACQ.TRADE_NOT_EXIST"


class Alipay(Provider):
    name = "alipay"
    label = _("Alipay")
    settings = ("SECKILL_ALIPAY_PUBLIC_KEY", "SECKILL_ALIPAY_APP_ID")
    checkout_settings = ("SECKILL_ALIPAY_API_KEY", *settings)
    currency = "CNY"
    lifetimes = timedelta(seconds=65), timedelta(minutes=3)
    works_inside_wechat = False

    def verify(self, headers: Headers, body: bytes) -> None:
        try:
            form = _form(body)
        except ValueError as error:
            raise forged() from error
        signed = {name: value for name, value in form.items() if name not in ("sign", "sign_type")}
        message = _message(signed).encode("latin-1")
        if not is_signed_by(settings.SECKILL_ALIPAY_PUBLIC_KEY, form.get("sign", ""), message):
            raise forged()

    async def read(self, client: Client, headers: Headers, body: bytes) -> list[Callback]:
        form, sellers = _form(body), settings.SECKILL_ALIPAY_SELLER_ID
        if "trade_status" not in form:
            return []
        # Alipay may sign other merchants' notifications with the same key.
        if form.get("app_id") not in settings.SECKILL_ALIPAY_APP_ID:
            raise other_merchant("app_id", form.get("app_id"))
        if sellers and form.get("seller_id") not in sellers:
            raise other_merchant("seller_id", form.get("seller_id"))
        if not form.get("refund_fee", "").strip("0."):
            return self._payment(form) if form["trade_status"] in _PAID else []
        # `refund_fee` is the total refunded so far. The payment's own notification may be lost.
        facts = {"payment_id": form.get("trade_no"), "amount": form["refund_fee"]}
        return self._payment(form) + self.callbacks(REFUNDED, [form.get("out_trade_no")], **facts)

    def success(self, recorded: Payment | Notice | None) -> Receipt:
        return Receipt(b"text/plain", b"success")

    def failure(self, problem: Problem) -> Receipt:
        return Receipt(b"text/plain", b"failure")

    async def open(self, client: Client, checkout: Checkout) -> Opened:
        method, product = _PRODUCTS[Checkout.Device(checkout.device)]
        yuan, fen = divmod(minor_units(checkout.order.amount, 2), 100)
        trade = {
            "subject": re.sub("[/=&]", " ", checkout.title),  # Alipay forbids these three.
            "out_trade_no": checkout.name,
            "total_amount": f"{yuan}.{fen:02}",
            "product_code": product,
            "time_expire": _in_beijing(checkout.expires_at),
        }
        urls = {"notify_url": self.notify_url(), "return_url": checkout.return_url}
        query = urlencode(_signed(method, trade, **urls))
        return Opened(f"{settings.SECKILL_ALIPAY_API_URL}?{query}", checkout.name)

    async def ask(self, client: Client, checkout: Checkout) -> Verdict:
        trade = await _call(client, "alipay.trade.query", checkout)
        if trade.get("sub_code") == _UNKNOWN_TRADE:
            return Verdict(None)
        if trade.get("code") != _DONE:
            raise NoAnswer(_complaint(trade))
        if trade.get("trade_status") in _PAID:
            return Verdict(State.PAID, self._payment({"out_trade_no": checkout.name} | trade))
        return Verdict(State.CLOSED if trade.get("trade_status") == "TRADE_CLOSED" else None)

    async def close(self, client: Client, checkout: Checkout) -> Verdict:
        has_lapsed = datetime.now(BEIJING) > checkout.expires_at + CLOCK_MARGIN
        answer = await _call(client, "alipay.trade.close", checkout)
        if answer.get("sub_code") == _UNKNOWN_TRADE:
            return Verdict(State.CLOSED if has_lapsed else State.LAPSING)
        verdict = Verdict(State.CLOSED)
        if answer.get("code") != _DONE and not (verdict := await self.ask(client, checkout)).state:
            raise NoAnswer(_complaint(answer))
        return verdict

    def _payment(self, trade: dict[str, str]) -> list[Callback]:
        """Read a trade, as a notification or the answer to a query gives it."""
        return self.callbacks(
            SUCCEEDED,
            [trade.get("out_trade_no")],
            remote_id=trade.get("out_trade_no"),
            payment_id=trade.get("trade_no"),
            amount=trade.get("total_amount"),
            currency=trade.get("trans_currency") or "CNY",
            paid_at=f"{trade.get('gmt_payment') or trade.get('send_pay_date')}+08:00",
        )


async def _call(client: Client, method: str, checkout: Checkout) -> dict[str, Any]:
    """Return Alipay's answer about a checkout, whose signature covers its exact bytes."""
    query = _signed(method, {"out_trade_no": checkout.name})
    body = urlencode({"biz_content": query.pop("biz_content")}).encode()
    url = f"{settings.SECKILL_ALIPAY_API_URL}?{urlencode(query)}"
    headers = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}
    response = await client.send("POST", url, headers, body)
    if response.status != 200:
        raise NoAnswer(f"HTTP {response.status}")
    parts = msgspec.json.decode(response.body, type=dict[str, msgspec.Raw])
    content = bytes(parts.get(f"{method.replace('.', '_')}_response") or parts["error_response"])
    answer = msgspec.json.decode(content.decode(errors="replace"), type=dict)
    signature = msgspec.json.decode(parts.get("sign", b'""'), type=str)
    if not is_signed_by(settings.SECKILL_ALIPAY_PUBLIC_KEY, signature, content):
        raise NoAnswer(
            f"SECKILL_ALIPAY_PUBLIC_KEY does not verify its answer: {_complaint(answer)}"
        )
    return answer


def _signed(method: str, content: dict[str, str], **more: str) -> dict[str, str]:
    fields = {
        "app_id": settings.SECKILL_ALIPAY_APP_ID[0],
        "method": method,
        "charset": "utf-8",
        "sign_type": "RSA2",
        "timestamp": _in_beijing(datetime.now(BEIJING)),
        "version": "1.0",
        "biz_content": msgspec.json.encode(content).decode(),
        **more,
    }
    return fields | {"sign": sign(settings.SECKILL_ALIPAY_API_KEY, _message(fields).encode())}


def _message(fields: dict[str, str]) -> str:
    return "&".join(f"{name}={value}" for name, value in sorted(fields.items()))


def _complaint(answer: dict[str, Any]) -> str:
    return str(answer.get("sub_code") or answer.get("msg"))


def _in_beijing(time: datetime) -> str:
    return f"{time.astimezone(BEIJING):%Y-%m-%d %H:%M:%S}"


def _form(body: bytes) -> dict[str, str]:
    """Parse the form as Latin-1, which keeps the signed bytes whether they are UTF-8 or GBK."""
    text = body.decode("latin-1")
    fields = parse_qsl(text, keep_blank_values=True, encoding="latin-1", max_num_fields=MAX_FIELDS)
    return dict(fields)
