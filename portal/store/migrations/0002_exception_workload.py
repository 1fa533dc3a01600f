from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="exceptionrequest",
            name="workload",
            field=models.JSONField(blank=True, default=dict),
        ),
    ]
