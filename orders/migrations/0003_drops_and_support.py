import django.db.models.functions.datetime
from django.db import migrations, models

import inventory.common.money

# In a trigger, so that it also covers what release 0.1's processes change during an upgrade.
STAMP_ORDERS = """
    CREATE FUNCTION orders_stamp() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        NEW.updated_at = clock_timestamp();
        IF NEW.status = 'paid' AND NEW.paid_at IS NULL THEN
            NEW.paid_at = NEW.updated_at;
        END IF;
        RETURN NEW;
    END $$;

    CREATE TRIGGER order_is_stamped BEFORE UPDATE ON orders_order
        FOR EACH ROW WHEN (OLD IS DISTINCT FROM NEW) EXECUTE FUNCTION orders_stamp();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0002_drops_and_support"),
        ("orders", "0002_receivers_rejections_sender"),
    ]

    operations = [
        migrations.CreateModel(
            name="EventBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("type", models.CharField(max_length=32)),
                ("orders", models.TextField()),
                ("more", models.TextField()),
                ("is_for_webhook", models.BooleanField()),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("processing", "Processing"),
                            ("extra", "Extra"),
                            ("refund", "Refund"),
                        ],
                        max_length=10,
                    ),
                ),
                ("payment_id", models.CharField(blank=True, max_length=255)),
                ("order_id", models.BigIntegerField(default=0)),
                ("refund_id", models.CharField(blank=True, max_length=255)),
                ("amount", models.DecimalField(decimal_places=6, max_digits=24, null=True)),
                ("received_at", models.DateTimeField()),
                ("is_waiting", models.BooleanField(default=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="RefusedCallback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("provider", models.CharField(blank=True, max_length=16, verbose_name="provider")),
                ("reason", models.TextField(verbose_name="reason")),
                ("content", models.TextField(verbose_name="content")),
                (
                    "received_at",
                    models.DateTimeField(auto_now_add=True, verbose_name="received at"),
                ),
            ],
            options={
                "verbose_name": "refused callback",
                "verbose_name_plural": "refused callbacks",
                "default_permissions": ("delete", "view"),
            },
        ),
        migrations.AlterModelOptions(
            name="order",
            options={
                "permissions": [
                    ("cancel_order", "Can cancel order"),
                    ("extend_order", "Can extend order"),
                    ("refund_order", "Can record the refund of an order"),
                    ("erase_buyer", "Can erase buyer"),
                ],
                "verbose_name": "order",
                "verbose_name_plural": "orders",
            },
        ),
        migrations.AddField(
            model_name="order",
            name="paid_at",
            field=models.DateTimeField(null=True, verbose_name="paid at"),
        ),
        migrations.AddField(
            model_name="order",
            name="reference",
            field=models.CharField(
                blank=True,
                db_collation="C",
                db_default="",
                max_length=255,
                verbose_name="reference",
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="restocked",
            field=models.BooleanField(
                db_default=False, verbose_name="units returned after a refund"
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="sku",
            field=models.CharField(blank=True, db_default="", max_length=255, verbose_name="SKU"),
        ),
        migrations.AddField(
            model_name="order",
            name="updated_at",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(), verbose_name="updated at"
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="variant",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="order",
            name="was_processing",
            field=models.BooleanField(db_default=False, editable=False),
        ),
        migrations.AddField(
            model_name="payment",
            name="extra_amount",
            field=models.DecimalField(
                db_default=0, decimal_places=6, max_digits=24, verbose_name="shipping and tax"
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="paid_at",
            field=models.DateTimeField(null=True, verbose_name="paid at"),
        ),
        migrations.AddField(
            model_name="payment",
            name="provider",
            field=models.CharField(
                blank=True, db_default="", max_length=16, verbose_name="provider"
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="refunded_amount",
            field=models.DecimalField(
                db_default=0, decimal_places=6, max_digits=24, verbose_name="refunded amount"
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="state",
            field=models.CharField(
                choices=[
                    ("pending", "Pending"),
                    ("delivered", "Delivered"),
                    ("unsent", "No webhook URL was set"),
                    ("failed", "Failed"),
                ],
                default="pending",
                max_length=10,
                verbose_name="state",
            ),
        ),
        migrations.AlterField(
            model_name="order",
            name="amount",
            field=inventory.common.money.AmountField(
                decimal_places=4, max_digits=18, verbose_name="amount"
            ),
        ),
        migrations.AlterField(
            model_name="order",
            name="status",
            field=models.CharField(
                choices=[
                    ("pending_payment", "Awaiting payment"),
                    ("paid", "Paid"),
                    ("cancelled", "Cancelled"),
                    ("expired", "Expired"),
                    ("failed", "Failed"),
                    ("refunded", "Refunded"),
                ],
                max_length=16,
                verbose_name="status",
            ),
        ),
        migrations.AlterField(
            model_name="payment",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting for its order"),
                    ("applied", "Applied"),
                    ("refund_due", "Refund due"),
                    ("refunded", "Refunded"),
                    ("failed", "Failed"),
                    ("unmatched", "For none of these orders"),
                ],
                max_length=10,
                verbose_name="state",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("reference", ""), _negated=True),
                fields=["reference"],
                name="order_by_reference",
            ),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(fields=["updated_at"], name="order_by_update"),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("is_waiting", True)), fields=["id"], name="notice_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(
                fields=("payment_id", "kind", "order_id", "refund_id", "amount"),
                name="notice_once",
                nulls_distinct=False,
            ),
        ),
        migrations.RunSQL([STAMP_ORDERS], "DROP FUNCTION orders_stamp CASCADE"),
    ]
