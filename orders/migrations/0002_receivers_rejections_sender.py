import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0001_initial"),
        ("orders", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CallbackReceiver",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("recorded_until", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("stopped", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="WebhookSender",
            fields=[
                ("url_hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                (
                    "leased_until",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "paused_until",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("gone", models.BooleanField(default=False)),
            ],
        ),
        migrations.AlterField(
            model_name="payment",
            name="received_at",
            field=models.DateTimeField(verbose_name="received at"),
        ),
        migrations.CreateModel(
            name="RejectedClaim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("stream_id", models.CharField(max_length=41)),
                ("content", models.TextField(verbose_name="content")),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("malformed", "Its fields cannot be stored"),
                            ("id_taken", "Its order ID belongs to another order"),
                        ],
                        max_length=16,
                        verbose_name="reason",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created at")),
                ("reviewed", models.BooleanField(default=False, verbose_name="reviewed")),
                (
                    "sale",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="inventory.sale",
                        verbose_name="sale",
                    ),
                ),
            ],
            options={
                "verbose_name": "rejected claim",
                "verbose_name_plural": "rejected claims",
            },
        ),
    ]
