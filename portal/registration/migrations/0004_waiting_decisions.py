from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("registration", "0003_clusters"),
    ]

    operations = [
        migrations.AddField(
            model_name="registration",
            name="created_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="replica",
            name="stopped",
            field=models.BooleanField(db_default=True, default=False),
        ),
        migrations.AddField(
            model_name="replica",
            name="waiting",
            field=models.PositiveIntegerField(db_default=0, default=0, verbose_name="decisions not yet sent"),
        ),
        migrations.AddField(
            model_name="replica",
            name="waiting_since",
            field=models.DateTimeField(null=True),
        ),
    ]
