from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reports", "0002_cautions")]

    operations = [
        migrations.AddField(model_name=name, name="clusters", field=models.JSONField(blank=True, null=True))
        for name in ("report", "schedule")
    ]
