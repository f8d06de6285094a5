"""What was bought stays known after the sale has changed, or has been archived."""

import importlib
import json
from types import SimpleNamespace

from django.db import connection

from inventory.models import Goods, Variant
from loadtests.shop import wait_for
from orders.models import EventBatch, Order
from orders.reconciliation.sweep import archive_sales
from tests.support import events, later, ordered, sale_row, sweep

VARIANTS = [{"sku": "LJ-250", "name": "250 g", "price": "9.90", "stock": 10}]


def test_an_archived_sale_tells_its_true_units_and_its_orders_keep_their_names(shop):
    sale = shop.create_sale({}, variants=VARIANTS)
    name = shop.sale(sale)["name"]
    orders = [ordered(shop, sale, buyer, sku="LJ-250") for buyer in "ab"]
    Goods.objects.update(name="Renamed")
    for order in orders:
        shop.pay(order)
    shop.operate("POST", f"sales/{sale}/end")
    sweep(minutes=1)
    archive_sales(now=later(days=2))
    assert sale_row(sale).archived_at
    documents = [shop.order("a", orders[0]["id"]).json(), *(each["data"] for each in events(shop))]
    assert {(each["name"], each["variant_name"]) for each in documents} == {(name, "250 g")}
    wait_for(lambda: shop.sale(sale)["name"] == "Renamed")
    assert shop.sale(sale)["remaining"] == 8
    Variant.objects.update(stock=5)
    wait_for(lambda: shop.sale(sale)["remaining"] == 3)


def test_the_migration_names_stored_orders_without_stamping_them(shop, monkeypatch):
    migration = importlib.import_module("orders.migrations.0018_names_and_addresses")
    monkeypatch.setattr(migration, "BATCH", 2)
    for terms in ({"title": "Spring tea"}, {}, {}):
        ordered(shop, shop.create_sale({}, variants=VARIANTS, **terms), "a", sku="LJ-250")
    orders = Order.objects.order_by("pk")
    names = list(orders.values_list("name", "variant_name"))
    orders.update(name="", variant_name="")
    stamps = list(orders.values_list("updated_at"))
    with connection.cursor() as cursor:
        cursor.execute(migration.ADD_COLUMNS)  # An interrupted run has added them already.
    migration.name_orders(None, SimpleNamespace(connection=connection))
    assert names[0] == ("Spring tea", "250 g")
    assert list(orders.values_list("name", "variant_name")) == names
    assert list(orders.values_list("updated_at")) == stamps
    orders.update(reference="The trigger is on again.")
    assert list(orders.values_list("updated_at")) != stamps


def test_an_event_that_was_stored_without_names_still_opens(shop):
    order, batch = ordered(shop, shop.create_sale(1), "a"), EventBatch.objects.get()
    new = {"name": "", "variant_name": "", "address": None, "needs_address": False}
    (stored,) = json.loads(batch.orders)
    EventBatch.objects.update(
        orders=json.dumps([{key: stored[key] for key in stored.keys() - new}])
    )
    assert events(shop)[0]["data"] == order | new
