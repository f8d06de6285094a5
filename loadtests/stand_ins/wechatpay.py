"""WeChat Pay's APIv3, for Native and H5 payments. A QR code holds a link to this server."""

import base64
import json
import re
import time
from datetime import UTC, datetime
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from loadtests.stand_ins.base import Answer, Call, StandIn, Trade, as_json, keys_of

APP_ID, MCHID, SERIAL = "wx0000000000000001", "1900000001", "1DDE55AD"
APIV3_KEY, PUBLIC_KEY_ID = "s" * 32, "PUB_KEY_ID_1"
CERTIFICATE_SERIAL = "5157F09E"
_ROUTE = re.compile(r"/v3/pay/transactions/(?:(native|h5)|out-trade-no/([\w|*-]{6,32})(/close)?)")
_REQUIRED = {"appid", "mchid", "description", "out_trade_no", "notify_url", "amount"}
_STATES = {"open": "NOTPAY", "paid": "SUCCESS", "closed": "CLOSED"}


class WeChatPayStandIn(StandIn):
    name = "wechatpay"
    # While a merchant moves to the public key, a request that does not name it is answered under
    # the platform's certificate.
    is_moving_to_the_public_key = False

    @property
    def settings(self) -> dict[str, str]:
        return {
            "SECKILL_WECHATPAY_API_KEY": keys_of("shop").private,
            "SECKILL_WECHATPAY_API_URL": self.url,
            "SECKILL_WECHATPAY_SERIAL": SERIAL,
            "SECKILL_WECHATPAY_APP_ID": APP_ID,
            "SECKILL_WECHATPAY_MCHID": MCHID,
            "SECKILL_WECHATPAY_APIV3_KEY": APIV3_KEY,
            "SECKILL_WECHATPAY_PUBLIC_KEY": keys_of("wechatpay").public,
            "SECKILL_WECHATPAY_PUBLIC_KEY_ID": PUBLIC_KEY_ID,
        }

    def api(self, call: Call) -> Answer:
        answer = self._run(call) if _is_from_the_shop(call) else _error(401, "SIGN_ERROR")
        is_named = call.headers["wechatpay-serial"] == PUBLIC_KEY_ID
        by_certificate = self.is_moving_to_the_public_key and not is_named
        signature = _signature_of(answer.body.decode(), by_certificate=by_certificate)
        return answer._replace(headers=answer.headers | signature)

    def notification(self, trade: Trade) -> tuple[str, dict[str, str]]:
        return _sealed(_facts(trade))

    def refund_notifications(self, trade: Trade, name: str) -> list[tuple[str, dict[str, str]]]:
        facts = {"mchid": MCHID, "out_trade_no": trade.name, "transaction_id": f"wx{trade.name}"}
        amount = {"total": trade.minor_units, "refund": trade.refunds[name]}
        return [_sealed(facts | {"refund_id": name, "refund_status": "SUCCESS", "amount": amount})]

    def refusal_of_a_visit(self, trade: Trade, call: Call) -> str:
        if not (scene := trade.terms.get("scene_info")):
            return ""  # Only H5 has these rules.
        if "MicroMessenger" in (call.headers["user-agent"] or ""):
            return "Open this outside WeChat."
        if not call.headers["referer"]:
            return "The merchant's parameters are wrong."
        return "" if call.address == scene["payer_client_ip"] else "The network is not safe."

    def way_back(self, trade: Trade, call: Call) -> str:
        return call.form.get("redirect_url", call.target)  # A scanned code leads back to no page.

    def _run(self, call: Call) -> Answer:
        route = _ROUTE.fullmatch(call.path)
        sent = json.loads(call.body) if call.body else call.form
        if not route or sent.get("mchid") != MCHID:
            return _error(400, "PARAM_ERROR")
        if route[1]:
            return self._open(route[1], sent)
        if not (trade := self.trades.get(route[2])):
            return _error(404, "ORDER_NOT_EXIST")
        if not route[3]:
            return as_json(200, _facts(trade))
        if trade.state == "paid":
            return _error(400, "ORDERPAID")
        trade.status = "closed"
        return Answer(204)

    def _open(self, way: str, sent: dict[str, Any]) -> Answer:
        required = _REQUIRED | ({"scene_info"} if way == "h5" else set())
        if sent.keys() - {"time_expire"} != required or len(sent["description"].encode()) > 127:
            return _error(400, "PARAM_ERROR")
        name, total = sent["out_trade_no"], sent["amount"]["total"]
        expires_at = datetime.fromisoformat(sent["time_expire"]).timestamp()
        facts = total, max(expires_at, time.time() + 60), "", sent["notify_url"], sent
        trade = self.trades.setdefault(name, Trade(name, name.partition("_")[0], *facts))
        if trade.state != "open":
            return _error(400, "ORDERPAID" if trade.state == "paid" else "ORDER_CLOSED")
        if trade.terms != sent:
            return _error(403, "OUT_TRADE_NO_USED")
        link = f"{self.url}/pay/{name}?prepay_id={len(self.calls)}"
        return as_json(200, {"h5_url" if way == "h5" else "code_url": link})


def _sealed(facts: dict[str, Any]) -> tuple[str, dict[str, str]]:
    nonce, content = "n" * 12, json.dumps(facts).encode()
    sealed = AESGCM(APIV3_KEY.encode()).encrypt(nonce.encode(), content, b"transaction")
    resource = {
        "algorithm": "AEAD_AES_256_GCM",
        "nonce": nonce,
        "associated_data": "transaction",
    }
    resource["ciphertext"] = base64.b64encode(sealed).decode()
    body = json.dumps({"resource_type": "encrypt-resource", "resource": resource})
    return body, _signature_of(body)


def _facts(trade: Trade) -> dict[str, Any]:
    facts: dict[str, Any] = {"appid": APP_ID, "mchid": MCHID, "out_trade_no": trade.name}
    facts |= {"trade_state": _STATES[trade.state], "amount": {"payer_currency": "CNY"}}
    if trade.state == "paid":
        facts["transaction_id"] = f"wx{trade.name}"
        facts["amount"] = {"total": trade.minor_units, "currency": "CNY"}
        facts["success_time"] = datetime.fromtimestamp(int(trade.paid_at), UTC).isoformat()
    return facts


def _is_from_the_shop(call: Call) -> bool:
    scheme, _, credentials = (call.headers["authorization"] or "").partition(" ")
    said = dict(re.findall(r'(\w+)="([^"]*)"', credentials))
    if (scheme, said.get("mchid"), said.get("serial_no")) != (
        "WECHATPAY2-SHA256-RSA2048",
        MCHID,
        SERIAL,
    ):
        return False
    lines = [call.method, call.target, said["timestamp"], said["nonce_str"], call.body.decode(), ""]
    return keys_of("shop").has_signed("\n".join(lines), said["signature"])


def _signature_of(body: str, *, by_certificate: bool = False) -> dict[str, str]:
    keys = keys_of("certificate" if by_certificate else "wechatpay")
    timestamp = str(int(time.time()))
    return {
        "Wechatpay-Timestamp": timestamp,
        "Wechatpay-Nonce": "once",
        "Wechatpay-Serial": CERTIFICATE_SERIAL if by_certificate else PUBLIC_KEY_ID,
        "Wechatpay-Signature-Type": "WECHATPAY2-SHA256-RSA2048",
        "Wechatpay-Signature": keys.sign(f"{timestamp}\nonce\n{body}\n"),
    }


def _error(status: int, code: str) -> Answer:
    return as_json(status, {"code": code, "message": "请求有误"})
