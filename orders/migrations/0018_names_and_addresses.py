"""Each batch of orders is named in a short transaction, so every step must be safe to run again."""

from typing import Any

from django.db import migrations, models, transaction

BATCH = 10_000
ADD_COLUMNS = """
    ALTER TABLE orders_entry
        ADD COLUMN IF NOT EXISTS email varchar(254) NOT NULL DEFAULT '',
        ADD COLUMN IF NOT EXISTS language varchar(15) NOT NULL DEFAULT '';
    ALTER TABLE orders_order
        ADD COLUMN IF NOT EXISTS address jsonb,
        ADD COLUMN IF NOT EXISTS name varchar(200) NOT NULL DEFAULT '',
        ADD COLUMN IF NOT EXISTS variant_name varchar(200) NOT NULL DEFAULT ''"""
DROP_COLUMNS = """
    ALTER TABLE orders_entry DROP COLUMN email, DROP COLUMN language;
    ALTER TABLE orders_order DROP COLUMN address, DROP COLUMN name, DROP COLUMN variant_name"""
END_OF_BATCH = """
    SELECT max(id) FROM (SELECT id FROM orders_order WHERE id > %s ORDER BY id LIMIT %s) AS batch"""
NAME_ORDERS = """
    UPDATE orders_order SET
        name = (
            SELECT coalesce(nullif(sale.title, ''), goods.name)
            FROM inventory_sale sale JOIN inventory_goods goods ON goods.id = sale.goods_id
            WHERE sale.id = orders_order.sale_id),
        variant_name = coalesce((
            SELECT name FROM inventory_variant
            WHERE sale_id = orders_order.sale_id AND number = orders_order.variant), '')
    WHERE id > %s AND id <= %s AND name = ''"""


def name_orders(apps: Any, schema_editor: Any) -> None:
    """The trigger is off meanwhile, or a shop that reads `updated_since` would get every order."""
    connection, done = schema_editor.connection, -1
    while True:
        with transaction.atomic(connection.alias), connection.cursor() as cursor:
            cursor.execute(END_OF_BATCH, [done, BATCH])
            (last,) = cursor.fetchone()
            if last is None:
                return
            cursor.execute("ALTER TABLE orders_order DISABLE TRIGGER order_is_stamped")
            cursor.execute(NAME_ORDERS, [done, last])
            cursor.execute("ALTER TABLE orders_order ENABLE TRIGGER order_is_stamped")
        done = last


class Migration(migrations.Migration):
    atomic = False

    dependencies = [
        ("inventory", "0013_addresses_and_hand_back"),
        ("orders", "0017_campaign_holdings"),
    ]

    operations = [
        migrations.RunSQL(
            ADD_COLUMNS,
            DROP_COLUMNS,
            state_operations=[
                migrations.AddField(
                    model_name="entry",
                    name="email",
                    field=models.CharField(blank=True, db_default="", max_length=254),
                ),
                migrations.AddField(
                    model_name="entry",
                    name="language",
                    field=models.CharField(blank=True, db_default="", max_length=15),
                ),
                migrations.AddField(
                    model_name="order",
                    name="address",
                    field=models.JSONField(blank=True, null=True, verbose_name="address"),
                ),
                migrations.AddField(
                    model_name="order",
                    name="name",
                    field=models.CharField(
                        blank=True, db_default="", max_length=200, verbose_name="name"
                    ),
                ),
                migrations.AddField(
                    model_name="order",
                    name="variant_name",
                    field=models.CharField(
                        blank=True, db_default="", max_length=200, verbose_name="variant"
                    ),
                ),
            ],
        ),
        migrations.RunPython(name_orders, migrations.RunPython.noop),
        migrations.AlterModelOptions(
            name="order",
            options={
                "permissions": [
                    ("cancel_order", "Can cancel order"),
                    ("extend_order", "Can extend order"),
                    ("pay_order", "Can record the payment of an order"),
                    ("refund_order", "Can record the refund of an order"),
                    ("release_order", "Can release an order that may still be paid"),
                    ("readdress_order", "Can change the address of an order"),
                    ("erase_buyer", "Can erase buyer"),
                ],
                "verbose_name": "order",
                "verbose_name_plural": "orders",
            },
        ),
    ]
