from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0007_discounts_and_disputes")]

    operations = [
        migrations.RemoveConstraint(
            model_name="notice",
            name="notice_once",
        ),
        migrations.AddField(
            model_name="notice",
            name="currency",
            field=models.CharField(blank=True, db_default="", max_length=3),
        ),
        migrations.AddField(
            model_name="notice",
            name="discount_amount",
            field=models.DecimalField(db_default=0, decimal_places=6, default=0, max_digits=24),
        ),
        migrations.AddField(
            model_name="notice",
            name="occurred_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="notice",
            name="whole_amount",
            field=models.DecimalField(decimal_places=6, max_digits=24, null=True),
        ),
        migrations.AlterField(
            model_name="notice",
            name="kind",
            field=models.CharField(
                choices=[
                    ("processing", "Processing"),
                    ("reserved", "Reserved"),
                    ("extra", "Terms"),
                    ("refund", "Refund"),
                    ("recorded", "Recorded"),
                    ("unrefunded", "Refund Failed"),
                    ("disputed", "Disputed"),
                    ("won", "Won"),
                    ("lost", "Lost"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="notice",
            index=models.Index(
                condition=models.Q(("kind", "reserved")), fields=["id"], name="notice_reserved"
            ),
        ),
        migrations.AddConstraint(
            model_name="notice",
            constraint=models.UniqueConstraint(
                fields=(
                    "payment_id",
                    "kind",
                    "order_id",
                    "refund_id",
                    "amount",
                    "discount_amount",
                    "currency",
                    "whole_amount",
                    "occurred_at",
                ),
                name="notice_once",
                nulls_distinct=False,
            ),
        ),
    ]
