import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0008_more_notices")]

    operations = [
        migrations.CreateModel(
            name="Checkout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("provider", models.CharField(blank=True, max_length=16)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("closing", "Being closed"),
                            ("lapsing", "Cannot be closed, and will lapse"),
                            ("closed", "Closed"),
                            ("paid", "Paid"),
                            ("unanswered", "Not answered"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "device",
                    models.CharField(
                        blank=True,
                        choices=[("desktop", "Desktop"), ("mobile", "Mobile")],
                        max_length=7,
                    ),
                ),
                ("title", models.TextField(blank=True)),
                ("return_url", models.TextField(blank=True)),
                ("address", models.TextField(blank=True)),
                ("expires_at", models.DateTimeField()),
                ("created_at", models.DateTimeField()),
                ("busy_until", models.DateTimeField()),
                ("url", models.TextField(blank=True)),
                ("remote_id", models.TextField(blank=True)),
                ("linked_at", models.DateTimeField(null=True)),
                ("ask_at", models.DateTimeField(null=True)),
                ("asked_at", models.DateTimeField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("error", models.CharField(blank=True, max_length=200)),
                ("holds_until", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="ClosingLease",
            fields=[
                ("provider", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("owner", models.UUIDField()),
                ("ends_at", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="checkout",
            name="order",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="orders.order"
            ),
        ),
        migrations.AddIndex(
            model_name="checkout",
            index=models.Index(
                condition=models.Q(("ask_at__isnull", False)),
                fields=["provider", "state", "ask_at"],
                name="checkout_due",
            ),
        ),
        migrations.AddIndex(
            model_name="checkout",
            index=models.Index(
                condition=models.Q(("error", ""), _negated=True),
                fields=["asked_at"],
                name="checkout_failing",
            ),
        ),
        migrations.AddConstraint(
            model_name="checkout",
            constraint=models.UniqueConstraint(fields=("order", "number"), name="checkout_number"),
        ),
        migrations.AddConstraint(
            model_name="checkout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "open")), fields=("order",), name="one_open_checkout"
            ),
        ),
    ]
