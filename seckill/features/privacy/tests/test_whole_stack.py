"""The whole product runs in processes of its own, so that their logs can be searched too."""

import re
from urllib.parse import urlsplit

import psycopg
import redis

from loadtests.shop import Shop, audit, throwaway_stack, wait_for
from seckill.features.privacy.tests.searching import columns_with, keys_with
from tests.support import stored, win_soon

PEOPLE = {"Quokka": "Banksia", "Wombat": "Wattle"}  # Each buyer has a street.
AS_IF_DAYS_LATER = """
from orders import jobs
from datetime import timedelta
now = jobs.database_now() + timedelta(days=3)
jobs.database_now = lambda: now
jobs.clean_up()
jobs.clean_up()"""


def test_after_erasure_and_after_retention_no_table_key_or_log_has_a_name_or_an_address():
    with (
        throwaway_stack(web=1, workers=1, SECKILL_RETENTION_DAYS="2") as stack,
        Shop(stack.url, stack.settings) as shop,
        psycopg.connect(stack.settings["DATABASE_URL"], autocommit=True) as database,
    ):

        def places_with(pattern):
            logs = list(stack.home.directory("logs").glob("*.log"))
            assert any("order.paid" in log.read_text() for log in logs)
            found = columns_with(database.cursor(), pattern)
            found |= {log.name for log in logs if re.search(pattern, log.read_text())}
            for number in redis.Redis.from_url(stack.settings["REDIS_URL"]).info("keyspace"):
                url = urlsplit(stack.settings["REDIS_URL"])._replace(path=f"/{number[2:]}")
                with redis.Redis.from_url(url.geturl()) as client:
                    found |= {"Redis" for _ in keys_with(client, pattern)}
            return found

        sale = shop.create_sale(5, needs_address=True)
        for buyer, street in PEOPLE.items():
            order = stored(shop, buyer, win_soon(shop, sale, buyer))
            address = {"name": buyer, "phone": "13800138000", "country": "CN", "region": "上海"}
            address |= {"city": "上海", "postal_code": "200000", "line1": f"1 {street} Road"}
            path = f"/api/v1/orders/{order['id']}/address"
            headers = shop.as_buyer(buyer) | {"Idempotency-Key": "k"}
            shop.put(path, json=address, headers=headers).raise_for_status()
            shop.pay(order).raise_for_status()
            assert shop.pay(order, amount="much", shipping=address).status_code == 400
            shop.operate("GET", "events?after=0").raise_for_status()
            corrected = address | {"line2": f"{street} House"}
            shop.operate("PUT", f"orders/{order['id']}/address", corrected).raise_for_status()
        shop.operate("POST", f"sales/{sale}/end").raise_for_status()
        wait_for(lambda: database.execute("SELECT finished_at FROM inventory_sale").fetchone()[0])
        erased, outlived = ("|".join(each) for each in PEOPLE.items())
        expected = {"Redis", "orders_order.address", "orders_refusedcallback.content"}
        expected.add("orders_event.body")
        assert places_with(erased) >= expected

        shop.operate("POST", "buyers/erase", {"buyer": "Quokka"}).raise_for_status()
        assert places_with(erased) == set()
        assert places_with(outlived) >= expected

        stack.run("shell", "-c", AS_IF_DAYS_LATER).check_returncode()
        assert places_with(f"{erased}|{outlived}|13800138000") == set()
        assert audit(stack, sale)["broken"] == []
        assert shop.operate("GET", f"sales/{sale}/report").json()["revenue"] == "19.80"
