from django.db import migrations, models

# An order that still has its units now waits for its checkouts without a limit. Those that earlier
# releases let go count as released. A checkout whose link no buyer got has nothing to wait for.
CONVERT = """
    UPDATE orders_checkout SET released_at = (
        SELECT updated_at FROM orders_order WHERE id = order_id AND status <> 'pending_payment');
    UPDATE orders_checkout SET state = 'closed', ask_at = NULL, address = '', return_url = ''
    WHERE state = 'closing' AND provider <> '' AND linked_at IS NULL"""


class Migration(migrations.Migration):
    dependencies = [("orders", "0012_journal")]

    operations = [
        migrations.AlterModelOptions(
            name="order",
            options={
                "permissions": [
                    ("cancel_order", "Can cancel order"),
                    ("extend_order", "Can extend order"),
                    ("pay_order", "Can record the payment of an order"),
                    ("refund_order", "Can record the refund of an order"),
                    ("release_order", "Can release an order that may still be paid"),
                    ("erase_buyer", "Can erase buyer"),
                ],
                "verbose_name": "order",
                "verbose_name_plural": "orders",
            },
        ),
        migrations.AddField(
            "order", "payment_processing", models.BooleanField(db_default=False, editable=False)
        ),
        migrations.AlterField(
            "checkout",
            "state",
            models.CharField(
                choices=[
                    ("open", "Open"),
                    ("closing", "Being closed"),
                    ("lapsing", "Cannot be closed, and will lapse"),
                    ("processing", "Its payment is being processed"),
                    ("closed", "Closed"),
                    ("paid", "Paid"),
                    ("unanswered", "Not answered"),
                ],
                max_length=10,
            ),
        ),
        migrations.RenameField("checkout", "holds_until", "released_at"),
        migrations.RunSQL(CONVERT, migrations.RunSQL.noop),
    ]
