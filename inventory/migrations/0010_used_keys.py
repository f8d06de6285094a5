from django.db import migrations, models

COPY = """
    INSERT INTO inventory_usedkey (key, request)
    SELECT idempotency_key, request FROM inventory_stockmovement WHERE idempotency_key <> ''"""


class Migration(migrations.Migration):
    dependencies = [("inventory", "0009_sums_are_checked")]

    operations = [
        migrations.CreateModel(
            "UsedKey",
            [
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request", models.CharField(blank=True, max_length=64)),
            ],
            options={"default_permissions": ()},
        ),
        migrations.RunSQL(COPY, migrations.RunSQL.noop),
        migrations.RemoveField("stockmovement", "request"),
    ]
