"""Alipay's gateway. As there, a trade exists only once the buyer has followed its signed link."""

import json
import re
import time
from collections import Counter
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from loadtests.stand_ins.base import Answer, Call, StandIn, Trade, keys_of
from seckill.devstack.ports import LOOPBACK

APP_ID = "2021000000000001"
BEIJING = timezone(timedelta(hours=8))
_PRODUCTS = {
    "alipay.trade.page.pay": "FAST_INSTANT_TRADE_PAY",
    "alipay.trade.wap.pay": "QUICK_WAP_WAY",
}
_STATUSES = {"open": "WAIT_BUYER_PAY", "paid": "TRADE_SUCCESS", "closed": "TRADE_CLOSED"}


class AlipayStandIn(StandIn):
    name = "alipay"

    def __init__(self, host: str = LOOPBACK) -> None:
        super().__init__(host)
        self.aged_s: Counter[str] = (
            Counter()
        )  # A test makes a link older than its signed times say.

    @property
    def settings(self) -> dict[str, str]:
        return {
            "SECKILL_ALIPAY_API_KEY": keys_of("shop").private,
            "SECKILL_ALIPAY_API_URL": f"{self.url}/gateway.do",
            "SECKILL_ALIPAY_PUBLIC_KEY": keys_of("alipay").public,
            "SECKILL_ALIPAY_APP_ID": APP_ID,
        }

    def is_page(self, call: Call) -> bool:
        return call.form.get("method") in _PRODUCTS

    def visit(self, url: str) -> Trade | None:
        form = Call("GET", url, {}, b"").form
        terms = json.loads(form["biz_content"])
        name, amount = terms["out_trade_no"], terms["total_amount"]
        expires_at = _read_time(terms["time_expire"])
        is_valid = (
            _is_from_the_shop(form)
            and terms["product_code"] == _PRODUCTS[form["method"]]
            and re.fullmatch(
                r"\w{1,64} \d+\.\d\d [^/=&]{1,256}", f"{name} {amount} {terms['subject']}"
            )
            and 60 <= expires_at - _read_time(form["timestamp"]) <= 15 * 86400
        )
        expires_at -= self.aged_s[name]
        if is_valid and name not in self.trades and time.time() < expires_at:
            facts = int(Decimal(amount) * 100), expires_at, form["return_url"], form["notify_url"]
            self.trades[name] = Trade(name, name.partition("_")[0], *facts, terms)
        return self.trades.get(name) if is_valid else None

    def api(self, call: Call) -> Answer:
        content = json.dumps(self._run(call.form), ensure_ascii=False).replace("/", "\\/")
        part = f"{call.form['method'].replace('.', '_')}_response"
        body = f'{{"{part}":{content},"sign":"{keys_of("alipay").sign(content)}"}}'
        return Answer(200, body.encode(), {"Content-Type": "text/html;charset=utf-8"})

    def notification(self, trade: Trade) -> tuple[str, dict[str, str]]:
        form = _facts(trade) | {"app_id": APP_ID, "gmt_payment": _write_time(trade.paid_at)}
        if trade.refunds:
            form["refund_fee"] = f"{Decimal(sum(trade.refunds.values())) / 100:.2f}"
        signature = {"sign": keys_of("alipay").sign(_message(form)), "sign_type": "RSA2"}
        return urlencode(form | signature), {"Content-Type": "application/x-www-form-urlencoded"}

    def refund_notifications(self, trade: Trade, name: str) -> list[tuple[str, dict[str, str]]]:
        return [self.notification(trade)]

    def way_back(self, trade: Trade, call: Call) -> str:
        joint = "&" if "?" in trade.return_url else "?"
        return trade.return_url + joint + urlencode({"out_trade_no": trade.name})

    def _run(self, form: dict[str, str]) -> dict[str, Any]:
        if not _is_from_the_shop(form):
            return {
                "code": "40002",
                "msg": "Invalid Arguments",
                "sub_code": "isv.invalid-signature",
            }
        failed, done = {"code": "40004", "msg": "Business Failed"}, {"code": "10000"}
        trade = self.trades.get(json.loads(form["biz_content"])["out_trade_no"])
        if trade is None:
            return failed | {"sub_code": "ACQ.TRADE_NOT_EXIST", "sub_msg": "交易不存在"}
        if form["method"] == "alipay.trade.query":
            paid_at = {"send_pay_date": _write_time(trade.paid_at)} if trade.paid_at else {}
            return done | _facts(trade) | paid_at
        if trade.state != "open":
            return failed | {"sub_code": "ACQ.TRADE_STATUS_ERROR", "sub_msg": "交易状态不合法"}
        trade.status = "closed"
        return done | {"out_trade_no": trade.name}


def _facts(trade: Trade) -> dict[str, str]:
    return {
        "out_trade_no": trade.name,
        "trade_no": f"ali{trade.name}",
        "trade_status": _STATUSES[trade.state],
        "total_amount": f"{Decimal(trade.minor_units) / 100:.2f}",
    }


def _is_from_the_shop(form: dict[str, str]) -> bool:
    signed = _message({name: value for name, value in form.items() if name != "sign"})
    common = [form.get(name) for name in ("app_id", "charset", "sign_type", "version")]
    is_signed = keys_of("shop").has_signed(signed, form.get("sign", ""))
    return is_signed and common == [APP_ID, "utf-8", "RSA2", "1.0"]


def _message(form: dict[str, str]) -> str:
    return "&".join(f"{name}={form[name]}" for name in sorted(form))


def _read_time(text: str) -> float:
    return datetime.strptime(f"{text}+0800", "%Y-%m-%d %H:%M:%S%z").timestamp()


def _write_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, BEIJING):%Y-%m-%d %H:%M:%S}"
