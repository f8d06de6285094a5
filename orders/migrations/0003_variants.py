from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0002_variants"),
        ("orders", "0002_receivers_rejections_sender"),
    ]

    operations = [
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
            name="sku",
            field=models.CharField(blank=True, db_default="", max_length=255, verbose_name="SKU"),
        ),
        migrations.AddField(
            model_name="order",
            name="variant",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="order",
            index=models.Index(
                condition=models.Q(("reference", ""), _negated=True),
                fields=["reference"],
                name="order_by_reference",
            ),
        ),
    ]
