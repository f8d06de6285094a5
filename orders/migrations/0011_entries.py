import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0005_kept_movements"), ("orders", "0010_order_source")]

    operations = [
        migrations.CreateModel(
            name="Draw",
            fields=[
                (
                    "sale",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="inventory.sale",
                    ),
                ),
                ("list_hash", models.CharField(max_length=64)),
                ("published_at", models.DateTimeField()),
                ("first_entry", models.BigIntegerField()),
                ("last_entry", models.BigIntegerField()),
                ("skus", models.JSONField()),
                ("counts", models.JSONField()),
                ("beacon_round", models.BigIntegerField(null=True)),
                ("signature", models.TextField(blank=True)),
                ("error", models.CharField(blank=True, max_length=200)),
                ("drawn_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(verbose_name="ID")),
                ("buyer", models.CharField(db_collation="C", max_length=255, verbose_name="buyer")),
                ("number", models.IntegerField()),
                ("variant", models.IntegerField()),
                ("quantity", models.IntegerField(verbose_name="quantity")),
                (
                    "reference",
                    models.CharField(blank=True, max_length=255, verbose_name="reference"),
                ),
                ("requirement", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("entered", "In the draw"),
                            ("waiting", "Waiting"),
                            ("won", "Won"),
                            ("lapsed", "Won, and not paid"),
                            ("lost", "Did not win"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        db_collation="C",
                        max_length=9,
                    ),
                ),
                ("rank", models.IntegerField(null=True)),
                ("order_id", models.BigIntegerField(null=True, verbose_name="order")),
                ("created_at", models.DateTimeField(verbose_name="created at")),
                (
                    "sale",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="entries",
                        to="inventory.sale",
                        verbose_name="sale",
                    ),
                ),
            ],
            options={
                "verbose_name": "entry",
                "verbose_name_plural": "entries",
                "default_permissions": ("view",),
                "indexes": [
                    models.Index(fields=["sale", "variant", "state", "rank"], name="entry_in_line")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("buyer", "sale", "number"), name="entry_of_buyer"
                    )
                ],
            },
        ),
    ]
