from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("findings", "0005_default_cluster"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="violations",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
