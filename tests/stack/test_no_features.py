"""The core is a whole flash sale by itself."""

import subprocess
import sys

from inventory.redis.topology import connect
from loadtests.shop import Shop, audit, throwaway_stack, wait_for
from tests.deployment import ROOT
from tests.support import code, metric, sell_pay_and_expire

BARE = {"DJANGO_SETTINGS_MODULE": "tests.bare_settings", "PYTHONPATH": str(ROOT)}
LOADED = """import sys, config.asgi, orders.jobs
orders.jobs.collect("jobs", "JOBS")
print(*sys.modules)"""


def test_with_no_feature_it_sells_is_paid_expires_rebuilds_and_passes_the_audit():
    with (
        throwaway_stack(web=1, workers=1, SECKILL_PAYMENT_RETRY_SECONDS="1", **BARE) as stack,
        Shop(stack.url, stack.settings) as shop,
    ):
        paid, expired = sell_pay_and_expire(shop)
        connect(stack.settings["REDIS_URL"]).flushall()
        wait_for(lambda: code(shop.buy(paid["sale"], "ann", "key-of-ann")) == 202, 60, every=0.3)
        wait_for(lambda: code(shop.buy(paid["sale"], "bob", "k")) == "sold_out", every=0.3)
        wait_for(lambda: shop.get(f"/api/v1/sales/{expired['sale']}").is_success)
        assert [audit(stack, order["sale"])["broken"] for order in (paid, expired)] == [[], []]

        for news in ("refunded", "disputed", "processing"):
            assert code(shop.pay(paid, type=f"payment.{news}")) == "invalid_request"
        assert metric(shop, "seckill_callbacks_refused") == 3
        assert shop.pay(paid).json()["refunded_amount"] == "0.00"
        assert code(shop.operate("POST", f"orders/{paid['id']}/refund", {})) == "not_found"

        assert code(shop.entry("GET", paid["sale"], "ann")) == "not_found"
        for path in ("/", f"/sales/{paid['sale']}/", "/api/schema", "/metrics", "/admin/login/"):
            assert shop.get(path).is_success, path
        loaded = subprocess.check_output([sys.executable, "-c", LOADED], env=stack.env, text=True)
        assert "seckill.gate.app" in loaded
        assert "seckill.features" not in loaded
