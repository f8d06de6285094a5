"""The gate and the services on real Sentinel and Cluster servers, chosen by settings alone."""

import re
import threading
from functools import partial
from urllib.parse import urlsplit

import pytest
from redis.crc import key_slot

from inventory.live.keys import campaign_key, sale_key
from inventory.redis import batcher
from inventory.redis.topology import topology
from inventory.redis.url import RedisUrl
from loadtests import redis_groups
from loadtests.shop import Shop, throwaway_stack, wait_for
from orders.models import Order
from seckill.devstack.ports import free_port
from seckill.management.startup import warn_about_redis
from tests import support
from tests.support import assert_sound, code, ordered, sell_pay_and_expire


def port_of(sale):
    return urlsplit(topology().locate(sale_key(sale))).port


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


def test_behind_sentinel_a_202_survives_a_failover_to_a_replica_that_lacks_it(shop_with):
    with redis_groups.servers() as group:
        redis_groups.sentinel(group)
        url = RedisUrl.parse(group.settings["REDIS_URL"])
        shop = shop_with(REDIS=url)
        sale = shop.create_sale(2)
        support.win_soon(shop, sale, "a")
        primary = port_of(sale)
        group.client(primary).execute_command("WAIT", 2, 5000)
        group.client(primary).execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
        group.client(primary).execute_command("CLIENT", "KILL", "TYPE", "replica")
        last = support.win(shop, sale, "b")

        group.client(url.seeds[0][1]).execute_command("SENTINEL", "FAILOVER", "seckill")
        wait_for(lambda: port_of(sale) != primary)
        assert support.left(sale) == 1
        assert code(shop.buy(sale, "c", "k")) in ("unavailable", "sold_out")
        support.sweep()
        assert support.win_soon(shop, sale, "b") == last
        support.settle(sale)
        assert sorted(Order.objects.values_list("buyer", flat=True)) == ["a", "b"]
        assert_sound(sale)


@pytest.mark.parametrize(
    ("change", "cause"),
    [(("sentinel_password=", "sentinel_password=x"), "password"), (("/seckill", "/x"), "no group")],
)
def test_a_sentinel_that_names_no_primary_says_why(settings, caplog, shop, change, cause):
    with redis_groups.servers() as group:
        ports = group.start([f"sentinel monitor seckill 127.0.0.1 {free_port()} 1"], sentinel=True)
        url = group.group_url("+sentinel", ports, "/seckill", sentinel_password=group.password)
        settings.REDIS = RedisUrl.parse(url.replace(*change))
        warn_about_redis()
        assert re.search(f"Sentinel 127.0.0.1:{ports[0]}: .*{cause}", caplog.text)
        assert support.metric(shop, "seckill_store_up", store="redis") == 0


def test_everything_runs_behind_sentinel_over_tls_and_ipv6():
    with redis_groups.servers(host="::1", tls=True) as group:
        redis_groups.sentinel(group)
        with throwaway_stack(web=1, workers=1, **group.settings) as stack:
            with Shop(stack.url, stack.settings) as shop:
                sell_pay_and_expire(shop)
                wait_for(lambda: support.metric(shop, "seckill_running") == 2)
            assert stack.run("celery", "inspect", "ping", "--timeout=5").returncode == 0


def move_slot(group, sale, halfway=lambda: None):
    """As `redis-cli --cluster reshard` does it, one key at a time."""
    slot, source = key_slot(sale_key(sale).encode()), group.client(port_of(sale))
    port = next(
        urlsplit(url).port for url in topology().primaries() - {topology().locate(sale_key(sale))}
    )
    target = group.client(port)
    source_id, target_id = (node.execute_command("CLUSTER", "MYID") for node in (source, target))
    target.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
    source.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
    keys = source.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 10_000)
    for key in sorted(keys, key=lambda key: not key.endswith(b":records")):
        source.migrate(group.host, port, key, 0, 5000, auth=group.password)
        if key.endswith(b":records"):
            halfway()
    for node in (target, source):
        node.execute_command("CLUSTER", "SETSLOT", slot, "NODE", target_id)
    return port


@pytest.mark.parametrize(
    ("options", "endpoints"),
    [({"host": "::1", "tls": True}, "ip"), ({}, "unknown-endpoint")],
    ids=["tls-ipv6", "null-endpoints"],
)
def test_a_sale_follows_its_slot(shop_with, monkeypatch, options, endpoints):
    monkeypatch.setattr(batcher, "MAX_REDIRECTS", 1000)
    with redis_groups.servers(**options) as group:
        redis_groups.cluster(group)
        url = RedisUrl.parse(group.settings["REDIS_URL"])
        for _, port in url.seeds:
            group.client(port).config_set("cluster-preferred-endpoint-type", endpoints)
        redirect, redirected, meanwhile = batcher.Batcher._redirect, threading.Event(), []
        monkeypatch.setattr(
            batcher.Batcher, "_redirect", lambda *a: (redirect(*a), redirected.set())
        )
        shop = shop_with(REDIS=url)
        sale = shop.create_sale(5)
        first = support.win(shop, sale, "a")

        def buy_while_the_keys_are_apart():
            meanwhile.append(support.in_thread(lambda: support.win(shop, sale, "b")))
            wait_for(redirected.is_set)

        port = move_slot(group, sale, buy_while_the_keys_are_apart)
        second = meanwhile[0].result()
        support.settle(sale)
        assert [support.win(shop, sale, buyer) for buyer in "ab"] == [first, second]
        wait_for(lambda: topology().refresh(max_age_s=0) or port_of(sale) == port)
        assert (Order.objects.count(), support.left(sale)) == (2, 3)
        assert_sound(sale)


def test_a_campaigns_limit_holds_in_a_cluster_while_a_shard_goes_back_in_time(shop_with):
    with redis_groups.servers() as group:
        redis_groups.cluster(group)
        shop = shop_with(REDIS=RedisUrl.parse(group.settings["REDIS_URL"]))
        campaign = shop.create_campaign(1)
        sales = [shop.create_sale(5, campaign=campaign) for _ in range(6)]
        assert len(set(map(port_of, sales))) > 1  # On their own, they would be on several shards.
        shard = topology().client(campaign_key(-campaign, "held"))
        copy = {key: shard.dump(key) for key in shard.keys(campaign_key(-campaign, "*"))}

        def race(key):
            tries = [partial(shop.buy, sale, buyer, key) for sale in sales for buyer in "ab"]
            return [code(answer) for answer in support.at_once(*tries)]

        assert race("first").count(202) == 2
        for key in shard.keys(campaign_key(-campaign, "*")):
            shard.delete(key)
        for key, dump in copy.items():
            shard.restore(key, 0, dump, replace=True)
        assert 202 not in race("second")
        support.sweep()
        wait_for(lambda: set(race("third")) == {"limit_reached"}, every=0.1)
        for sale in sales:
            support.settle(sale), assert_sound(sale)
        assert sorted(Order.objects.values_list("buyer", flat=True)) == ["a", "b"]
