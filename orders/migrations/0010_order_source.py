from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0009_checkouts")]

    operations = [
        migrations.AddField(
            model_name="order",
            name="source",
            field=models.CharField(
                choices=[
                    ("purchase", "Purchase"),
                    ("raffle", "Raffle"),
                    ("waiting_list", "Waiting list"),
                ],
                db_default="purchase",
                max_length=12,
                verbose_name="source",
            ),
        ),
    ]
