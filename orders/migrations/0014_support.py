from typing import Any

from django.db import migrations, models

# An operator's refund kept its key, of 64 characters, as its ID. Its request was not kept.
KEYS = """
    INSERT INTO inventory_usedkey (key, request)
    SELECT refund_id, '' FROM orders_notice WHERE kind = 'recorded' AND length(refund_id) = 64
    ON CONFLICT DO NOTHING"""
OBSTACLES = [
    ("cancelled", "The order was cancelled."),
    ("archived", "The sale is archived."),
    ("ended", "An operator has ended the sale."),
    ("paused", "The sale is paused."),
    ("too_late", "The sale accepts no late payments."),
    ("blocked", "The buyer is blocked."),
    ("waiters", "Other buyers are waiting for the order's units."),
    ("sold", "The order's units are no longer on sale."),
    ("limit", "The buyer would pass the limit per buyer."),
]


def paid(**options: Any) -> Any:
    return models.DecimalField(max_digits=24, decimal_places=6, db_default=0, **options)


class Migration(migrations.Migration):
    dependencies = [("orders", "0013_one_payable_checkout"), ("inventory", "0010_used_keys")]

    operations = [
        migrations.AlterField(
            "payment",
            "payment_id",
            models.CharField("payment ID", max_length=255, db_collation="C"),
        ),
        migrations.AddField(
            "payment",
            "obstacle",
            models.CharField(
                "why it could not pay its order",
                max_length=9,
                choices=OBSTACLES,
                blank=True,
                db_default="",
            ),
        ),
        migrations.AddField(
            "payment", "refunded_extra_amount", paid(verbose_name="refunded shipping and tax")
        ),
        migrations.AddField("notice", "extra_amount", paid(default=0)),
        migrations.RemoveConstraint("notice", "notice_once"),
        migrations.AddConstraint(
            "notice",
            models.UniqueConstraint(
                name="notice_once",
                fields=[
                    *("payment_id", "kind", "order_id", "refund_id", "amount", "extra_amount"),
                    *("discount_amount", "currency", "whole_amount", "occurred_at"),
                ],
                nulls_distinct=False,
            ),
        ),
        migrations.RunSQL(KEYS, migrations.RunSQL.noop),
    ]
