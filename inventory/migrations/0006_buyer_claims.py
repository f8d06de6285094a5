import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0005_kept_movements")]

    operations = [
        migrations.CreateModel(
            name="BuyerClaim",
            fields=[
                (
                    "sale",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="inventory.sale",
                    ),
                ),
                ("name", models.TextField()),
            ],
            options={"default_permissions": ()},
        ),
        # Earlier releases named every buyer by `sub`.
        migrations.RunSQL(
            """INSERT INTO inventory_buyerclaim (sale_id, name)
               SELECT id, 'sub' FROM inventory_sale WHERE NOT draft AND starts_at <= now()""",
            migrations.RunSQL.noop,
        ),
    ]
