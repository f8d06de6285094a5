"""The gate and the services on real Sentinel and Cluster servers, chosen by settings alone."""

import os
import signal

from inventory.store.scripts import sale_key
from inventory.store.shards import shards
from inventory.store.url import RedisUrl
from loadtests import redis_groups
from loadtests.shop import wait_for
from orders.models import Order
from tests import support
from tests.support import assert_sound, code, ordered


def port_of(sale):
    return int(shards().locate(sale_key(sale)).rpartition(":")[2].split("/")[0])


def test_a_cluster_spreads_sales_and_a_lost_shard_stops_only_its_own(shop_with):
    with redis_groups.servers() as group:
        redis_groups.cluster(group)
        shop = shop_with(REDIS=RedisUrl.parse(group.settings["REDIS_URL"]))
        by_port = {port_of(sale): sale for sale in [shop.create_sale(5) for _ in range(20)]}
        assert len(by_port) == 3
        for entry, method, route in (("queue", "PUT", "queue"), ("ticket", "POST", "tickets")):
            sale = shop.create_sale(1, entry=entry)
            granted = shop.request(
                method, f"/api/v1/sales/{sale}/{route}", headers=shop.as_buyer("{a}")
            )
            shop.cancel("{a}", ordered(shop, sale, "{a}", url=granted.json()["purchase_url"])["id"])
            assert_sound(sale)
        sale = shop.create_sale(1, entry="captcha")
        assert (
            code(shop.post(f"/api/v1/sales/{sale}/challenges", headers=shop.as_buyer("a"))) == 201
        )

        (port, stopped), *others = by_port.items()
        group.destroy(port)
        assert code(shop.buy(stopped, "a", "k")) == "unavailable"
        for _, sale in others:
            assert ordered(shop, sale, "a")["status"] == "pending_payment"
        support.sweep()
        wait_for(lambda: shop.buy(stopped, "a", "k").is_success, every=0.1)


def test_behind_sentinel_a_202_waits_for_a_replica_and_survives_a_manual_failover(shop_with):
    with redis_groups.servers() as group:
        redis_groups.sentinel(group)
        url = RedisUrl.parse(group.settings["REDIS_URL"])
        shop = shop_with(REDIS=url, SECKILL_REDIS_MIN_REPLICAS=2)
        sale = shop.create_sale(5)
        wait_for(lambda: shop.buy(sale, "a", "k").is_success)
        primary = port_of(sale)
        replica = group.pid(group.client(primary).info("replication")["slave0"]["port"])
        os.kill(replica, signal.SIGSTOP)
        try:
            assert [code(shop.buy(sale, "b", "k")) for _ in "12"] == [
                "unavailable"
            ] * 2  # A replay too.
        finally:
            os.kill(replica, signal.SIGCONT)
        wait_for(lambda: shop.buy(sale, "b", "k").is_success)

        group.client(url.seeds[0][1]).execute_command("SENTINEL", "FAILOVER", "seckill")
        wait_for(lambda: port_of(sale) != primary)
        support.settle(sale)
        assert sorted(Order.objects.values_list("buyer", flat=True)) == ["a", "b"]
