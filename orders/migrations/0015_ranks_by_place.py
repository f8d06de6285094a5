from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("orders", "0014_support")]

    operations = [migrations.AlterField("entry", "rank", models.BigIntegerField(null=True))]
