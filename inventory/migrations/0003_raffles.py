import datetime

import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inventory", "0002_drops_and_support")]

    operations = [
        migrations.AddField(
            model_name="sale",
            name="announced",
            field=models.CharField(db_default="", default="", editable=False, max_length=7),
        ),
        migrations.AddField(
            model_name="sale",
            name="draw_at",
            field=models.DateTimeField(
                blank=True,
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(
                        datetime.datetime(2000, 1, 1, 0, 0, tzinfo=datetime.UTC)
                    ),
                    django.core.validators.MaxValueValidator(
                        datetime.datetime(2200, 1, 1, 0, 0, tzinfo=datetime.UTC)
                    ),
                ],
                verbose_name="draw at",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="draw_state",
            field=models.CharField(
                choices=[
                    ("open", "Taking entries"),
                    ("closed", "Being drawn"),
                    ("awaiting_beacon", "Waiting for the beacon"),
                    ("drawn", "Drawn"),
                ],
                db_default="open",
                default="open",
                editable=False,
                max_length=15,
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="has_beacon",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="sale",
            name="offer_window_seconds",
            field=models.IntegerField(
                db_default=3600,
                default=3600,
                help_text="For an order that comes from a raffle or a waiting list.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(2592000),
                ],
                verbose_name="seconds to pay for a win",
            ),
        ),
        migrations.AddField(
            model_name="sale",
            name="waiting_list",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Buyers may wait for what is sold out. A raffle always has one.",
                verbose_name="waiting list",
            ),
        ),
        migrations.AlterField(
            model_name="sale",
            name="entry",
            field=models.CharField(
                choices=[
                    ("open", "Open to all"),
                    ("ticket", "Hidden purchase URL"),
                    ("captcha", "Captcha"),
                    ("queue", "Waiting room"),
                    ("raffle", "Raffle"),
                ],
                default="open",
                max_length=8,
                verbose_name="entry rule",
            ),
        ),
        migrations.AddIndex(
            model_name="sale",
            index=models.Index(
                condition=models.Q(("announced", "ended"), _negated=True),
                fields=["id"],
                name="sale_unannounced",
            ),
        ),
        # A sale that started or ended before the upgrade is no news.
        migrations.RunSQL(
            """UPDATE inventory_sale
               SET announced = CASE WHEN coalesce(closed_at, ends_at) <= now() THEN 'ended' ELSE 'started' END
               WHERE NOT draft AND starts_at <= now()""",
            migrations.RunSQL.noop,
        ),
    ]
