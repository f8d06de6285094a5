from decimal import Decimal

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import inventory.common.money

# Release 0.1 knows no variants, and may still be running. When it creates or changes a sale, the
# only variant follows at the commit. A sale of several refuses such a change, with an error that
# makes that release's worker keep its claims.
MATCH_VARIANTS = """
    ALTER TABLE inventory_variant ADD CONSTRAINT variant_of_sale
        FOREIGN KEY (sale_id) REFERENCES inventory_sale ON DELETE CASCADE;

    CREATE FUNCTION inventory_match_variants() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        sale record;
        total record;
    BEGIN
        SELECT price, stock, sold INTO sale FROM inventory_sale WHERE id = NEW.id;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
        SELECT count(*) AS variants, min(price) AS price, sum(stock) AS stock, sum(sold) AS sold
            INTO total FROM inventory_variant WHERE sale_id = NEW.id;
        IF (total.price, total.stock, total.sold) = (sale.price, sale.stock, sale.sold) THEN
            RETURN NULL;
        END IF;
        IF total.variants > 1 THEN
            RAISE EXCEPTION USING MESSAGE = 'Sale ' || NEW.id || ' is not the sum of its variants.';
        END IF;
        INSERT INTO inventory_variant (sale_id, number, position, sku, name, price, stock, sold)
            VALUES (NEW.id, 0, 0, '', '', sale.price, sale.stock, sale.sold)
            ON CONFLICT (sale_id, number) DO UPDATE
            SET price = excluded.price, stock = excluded.stock, sold = excluded.sold;
        RETURN NULL;
    END $$;

    CREATE CONSTRAINT TRIGGER sale_matches_variants
        AFTER INSERT OR UPDATE OF price, stock, sold ON inventory_sale
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION inventory_match_variants();

    INSERT INTO inventory_variant (sale_id, number, position, sku, name, price, stock, sold)
        SELECT id, 0, 0, '', '', price, stock, sold FROM inventory_sale;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="AnswerCount",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "sale",
                        "outcome",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "sale",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="answers",
                        to="inventory.sale",
                    ),
                ),
                ("outcome", models.CharField(max_length=32)),
                ("count", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "buyer",
                    models.CharField(
                        db_collation="C", max_length=255, unique=True, verbose_name="buyer"
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=200, verbose_name="reason")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created at")),
            ],
            options={
                "verbose_name": "blocked buyer",
                "verbose_name_plural": "blocked buyers",
                "default_permissions": ("add", "delete", "view"),
            },
        ),
        migrations.CreateModel(
            name="Variant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("position", models.IntegerField()),
                ("sku", models.CharField(blank=True, max_length=255, verbose_name="SKU")),
                ("name", models.CharField(blank=True, max_length=200, verbose_name="name")),
                (
                    "price",
                    inventory.common.money.AmountField(
                        decimal_places=4,
                        max_digits=14,
                        validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                        verbose_name="price",
                    ),
                ),
                (
                    "stock",
                    models.IntegerField(
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="stock",
                    ),
                ),
                ("sold", models.IntegerField(default=0, editable=False, verbose_name="sold")),
            ],
            options={
                "ordering": ["position"],
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="sale",
            name="awaits_load",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="sale",
            name="draft",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Buyers cannot see a draft.",
                verbose_name="draft",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="external_id",
            field=models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="The shop's own name for this sale.",
                max_length=255,
                verbose_name="external ID",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="late_payment",
            field=models.CharField(
                choices=[("refund", "Refund it"), ("accept", "Accept it, if a unit is free")],
                db_default="refund",
                default="refund",
                max_length=8,
                verbose_name="late payment",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="list_price",
            field=inventory.common.money.AmountField(
                blank=True,
                decimal_places=4,
                max_digits=14,
                null=True,
                validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                verbose_name="list price",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="max_holds_per_buyer",
            field=models.IntegerField(
                blank=True,
                help_text="Cancelled and expired orders count too. Empty means no bound.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(10000),
                ],
                verbose_name="orders per buyer",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="refunded",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="sale",
            name="required_claim",
            field=models.JSONField(blank=True, null=True, verbose_name="required claim"),
        ),
        migrations.AddField(
            model_name="sale",
            name="revived",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddField(
            model_name="sale",
            name="sold_out_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="stockmovement",
            name="variant",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name="sale",
            name="price",
            field=inventory.common.money.AmountField(
                decimal_places=4,
                max_digits=14,
                validators=[django.core.validators.MinValueValidator(Decimal("0"))],
                verbose_name="price",
            ),
        ),
        migrations.AlterField(
            model_name="stockmovement",
            name="kind",
            field=models.CharField(
                choices=[
                    ("opening", "Opening stock"),
                    ("adjusted", "Adjusted"),
                    ("cancelled", "Order cancelled"),
                    ("expired", "Order expired"),
                    ("failed", "Order failed"),
                    ("refunded", "Order refunded"),
                    ("revived", "Order revived"),
                ],
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AddConstraint(
            model_name="sale",
            constraint=models.UniqueConstraint(
                condition=models.Q(("external_id", ""), _negated=True),
                fields=("external_id",),
                name="sale_external_id",
                violation_error_message="Another sale has this external ID.",
            ),
        ),
        migrations.AddField(
            model_name="variant",
            name="sale",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="variants",
                to="inventory.sale",
            ),
        ),
        migrations.AddConstraint(
            model_name="variant",
            constraint=models.CheckConstraint(
                condition=models.Q(("sold__gte", 0), ("sold__lte", models.F("stock"))),
                name="variant_never_oversold",
            ),
        ),
        migrations.AddConstraint(
            model_name="variant",
            constraint=models.UniqueConstraint(fields=("sale", "number"), name="variant_number"),
        ),
        migrations.RunSQL([MATCH_VARIANTS], "DROP FUNCTION inventory_match_variants CASCADE"),
    ]
