"""Alipay's asynchronous notification is a form that is signed with RSA2, with amounts in yuan."""

from urllib.parse import parse_qsl

from django.conf import settings

from inventory.common.errors import Problem
from orders.models import Notice, Payment
from orders.payments.facts import REFUNDED, SUCCEEDED, Callback
from orders.payments.providers.base import (
    Headers,
    Provider,
    Reply,
    forged,
    is_signed_by,
    other_merchant,
)

MAX_FIELDS = 200


class Alipay(Provider):
    name = "alipay"
    settings = ("SECKILL_ALIPAY_PUBLIC_KEY", "SECKILL_ALIPAY_APP_ID")

    def verify(self, headers: Headers, body: bytes) -> None:
        try:
            form = _form(body)
        except ValueError as error:
            raise forged() from error
        signed = sorted(item for item in form.items() if item[0] not in ("sign", "sign_type"))
        message = "&".join(f"{name}={value}" for name, value in signed).encode("latin-1")
        if not is_signed_by(settings.SECKILL_ALIPAY_PUBLIC_KEY, form.get("sign", ""), message):
            raise forged()

    def read(self, headers: Headers, body: bytes) -> list[Callback]:
        form, sellers = _form(body), settings.SECKILL_ALIPAY_SELLER_ID
        status, order = form.get("trade_status"), form.get("out_trade_no")
        if status is None:
            return []
        # Alipay may sign other merchants' notifications with the same key.
        if form.get("app_id") not in settings.SECKILL_ALIPAY_APP_ID:
            raise other_merchant("app_id", form.get("app_id"))
        if sellers and form.get("seller_id") not in sellers:
            raise other_merchant("seller_id", form.get("seller_id"))
        callbacks = []
        if status in ("TRADE_SUCCESS", "TRADE_FINISHED"):
            callbacks += self.callbacks(
                SUCCEEDED,
                order,
                payment_id=form.get("trade_no"),
                amount=form.get("total_amount"),
                currency=form.get("trans_currency") or "CNY",
                paid_at=f"{form.get('gmt_payment')}+08:00",
            )
        if form.get("refund_fee", "").strip("0."):  # `refund_fee` is the total refunded so far.
            facts = {"payment_id": form.get("trade_no"), "amount": form["refund_fee"]}
            callbacks += self.callbacks(REFUNDED, order, **facts)
        return callbacks

    def success(self, recorded: Payment | Notice | None) -> Reply:
        return Reply(b"text/plain", b"success")

    def failure(self, problem: Problem) -> Reply:
        return Reply(b"text/plain", b"failure")


def _form(body: bytes) -> dict[str, str]:
    """Parse the form as Latin-1, which keeps the signed bytes whether they are UTF-8 or GBK."""
    text = body.decode("latin-1")
    fields = parse_qsl(text, keep_blank_values=True, encoding="latin-1", max_num_fields=MAX_FIELDS)
    return dict(fields)
