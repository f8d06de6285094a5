from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0015_ranks_by_place")]

    operations = [
        migrations.AlterModelOptions(
            name="entry",
            options={
                "default_permissions": ("view",),
                "permissions": [("withdraw_entry", "Can withdraw entry")],
                "verbose_name": "entry",
                "verbose_name_plural": "entries",
            },
        ),
        migrations.AlterField(
            model_name="entry",
            name="state",
            field=models.CharField(
                choices=[
                    ("entered", "In the draw"),
                    ("waiting", "Waiting"),
                    ("won", "Won"),
                    ("lapsed", "Won, then expired or cancelled"),
                    ("lost", "Did not win"),
                    ("withdrawn", "Withdrawn"),
                ],
                db_collation="C",
                max_length=9,
            ),
        ),
    ]
