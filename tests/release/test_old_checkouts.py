"""Release 0.3 leaves checkouts that today's rules would never have allowed."""

from functools import partial

from loadtests.shop import wait_for
from loadtests.stand_ins.alipay import AlipayStandIn
from loadtests.stand_ins.wechatpay import WeChatPayStandIn
from tests.deployment import Deployment, empty_stores
from tests.support import code, stored, win_soon

BUYERS = ("cancelled", "changed", "unlinked", "waiting")


def test_the_checkouts_of_release_0_3_hold_what_they_should(tmp_path, programs_of):
    with (
        empty_stores(tmp_path) as settings,
        AlipayStandIn() as alipay,
        WeChatPayStandIn() as wechat,
    ):
        settings |= alipay.settings | wechat.settings | {"SECKILL_PUBLIC_URL": "http://127.0.0.1:1"}
        with Deployment(tmp_path / "old", settings, programs_of("0.3")) as old:
            old.prepare(), old.start("web", "worker")
            shop = old.shop()
            sale = shop.create_sale(9)
            ids = {name: stored(shop, name, win_soon(shop, sale, name))["id"] for name in BUYERS}
            links = {
                name: shop.checkout(name, ids[name], provider="alipay").json()["url"]
                for name in ("cancelled", "changed", "waiting")
            }
            assert code(shop.cancel("cancelled", ids["cancelled"])) == 200
            assert code(shop.checkout("changed", ids["changed"], provider="wechatpay")) == 200
            wechat.status = 500
            assert code(shop.checkout("unlinked", ids["unlinked"], provider="wechatpay")) != 200
            assert code(shop.cancel("unlinked", ids["unlinked"])) == "unavailable"
            alipay.visit(links["waiting"])
            alipay.status = 500
            assert code(shop.cancel("waiting", ids["waiting"])) == "unavailable"
            old.sql("UPDATE orders_checkout SET holds_until = now() RETURNING id")

        with Deployment(tmp_path / "new", settings) as new:
            new.seckill("migrate"), new.start("web")
            shop = new.shop()
            assert code(shop.cancel("unlinked", ids["unlinked"])) == 200
            assert code(shop.cancel("waiting", ids["waiting"])) == "unavailable"
            alipay.status = wechat.status = 0
            assert code(shop.cancel("changed", ids["changed"])) == "checkout_still_open"
            assert alipay.pay(links["cancelled"])
            new.start("beat")
            cancelled = partial(shop.order, "cancelled", ids["cancelled"])
            wait_for(lambda: cancelled().json()["refund_due"], 60, every=0.2)  # Reads have a rate.
            new.seckill("audit", sale)
