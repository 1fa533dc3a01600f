from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("people", "0002_notifications_and_sent_forms")]

    operations = [
        migrations.AddField(model_name="profile", name="clusters", field=models.JSONField(null=True)),
    ]
