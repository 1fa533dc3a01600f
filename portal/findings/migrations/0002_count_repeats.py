from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("findings", "0001_initial")]

    operations = [
        migrations.RenameField("notice", "created_at", "seen_at"),
        migrations.AddField("notice", "fallback", models.TextField(blank=True, default="")),
        migrations.AddField("notice", "repeats", models.BigIntegerField(default=0)),
        migrations.AddField("notice", "repeats_sent", models.BigIntegerField(default=0)),
        migrations.AddField("notice", "postponed_until", models.DateTimeField(null=True)),
    ]
