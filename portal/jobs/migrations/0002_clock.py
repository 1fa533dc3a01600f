import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Clock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("read_at", models.DateTimeField()),
                ("expected", models.DateTimeField()),
                ("differs_for", models.DurationField(default=datetime.timedelta)),
                ("jumped", models.BooleanField(default=False)),
            ],
        ),
    ]
