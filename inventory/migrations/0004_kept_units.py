from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0003_raffles")]

    operations = [
        migrations.AddField(
            model_name="variant",
            name="has_waiters",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="variant",
            name="kept",
            field=models.IntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddIndex(
            model_name="variant",
            index=models.Index(
                condition=models.Q(("has_waiters", True)), fields=["id"], name="variant_wanted"
            ),
        ),
    ]
