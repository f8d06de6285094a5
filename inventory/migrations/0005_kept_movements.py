from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0004_kept_units")]

    operations = [
        migrations.AddField(
            model_name="stockmovement",
            name="is_kept",
            field=models.BooleanField(db_default=False, default=False),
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
                    ("passed_on", "Wanted by no entry"),
                ],
                max_length=10,
                verbose_name="kind",
            ),
        ),
    ]
