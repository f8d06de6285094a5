# Each table has a migration of its own. One that locked two could deadlock with a live sale.

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0005_events_by_order")]

    operations = [
        migrations.AlterModelOptions(
            name="order",
            options={
                "permissions": [
                    ("cancel_order", "Can cancel order"),
                    ("extend_order", "Can extend order"),
                    ("pay_order", "Can record the payment of an order"),
                    ("refund_order", "Can record the refund of an order"),
                    ("erase_buyer", "Can erase buyer"),
                ],
                "verbose_name": "order",
                "verbose_name_plural": "orders",
            },
        ),
        migrations.AddField(
            model_name="order",
            name="checkouts",
            field=models.IntegerField(db_default=0, editable=False),
        ),
        migrations.AddField(
            model_name="order",
            name="dispute",
            field=models.CharField(
                blank=True,
                choices=[("lost", "Dispute lost"), ("open", "Disputed"), ("won", "Dispute won")],
                db_default="",
                max_length=4,
                verbose_name="dispute",
            ),
        ),
        migrations.AddField(
            model_name="order",
            name="refunded_quantity",
            field=models.IntegerField(db_default=0, editable=False),
        ),
        migrations.AddField(
            model_name="order",
            name="returned_quantity",
            field=models.IntegerField(db_default=0, editable=False),
        ),
    ]
