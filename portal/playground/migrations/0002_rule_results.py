from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("playground", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="storedtest",
            name="rules_json",
            field=models.TextField(blank=True, default="", db_default=""),
        ),
    ]
