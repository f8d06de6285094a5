from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0006_partial_refunds")]

    operations = [
        migrations.AddField(
            model_name="payment",
            name="discount_amount",
            field=models.DecimalField(
                db_default=0, decimal_places=6, max_digits=24, verbose_name="discount"
            ),
        ),
        migrations.AddField(
            model_name="payment",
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
            model_name="payment",
            name="failed_refund_amount",
            field=models.DecimalField(
                db_default=0,
                decimal_places=6,
                max_digits=24,
                verbose_name="failed refunds that are still owed",
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="lost_amount",
            field=models.DecimalField(
                db_default=0, decimal_places=6, max_digits=24, verbose_name="lost in disputes"
            ),
        ),
        migrations.AlterField(
            model_name="payment",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("late", "The order was no longer open"),
                    ("already_paid", "The order was already paid"),
                    ("wrong_amount", "Wrong amount"),
                    ("wrong_currency", "Wrong currency"),
                    ("unknown_order", "No such order"),
                    ("refund_failed", "Its refund failed"),
                ],
                max_length=16,
                verbose_name="reason",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("failed_refund_amount__gt", 0)),
                fields=["id"],
                name="payment_refund_failed",
            ),
        ),
    ]
