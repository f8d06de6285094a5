from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("inventory", "0006_buyer_claims"),
    ]

    operations = [
        migrations.AddField(
            model_name="sale",
            name="is_rehearsal",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddIndex(
            model_name="sale",
            index=models.Index(
                condition=models.Q(("is_rehearsal", True)), fields=["id"], name="sale_rehearsal"
            ),
        ),
    ]
