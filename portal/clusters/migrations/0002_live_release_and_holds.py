from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
    ]

    operations = [
        migrations.AddField("cluster", "live_number", models.PositiveIntegerField(default=0)),
        migrations.AddField("cluster", "pinned_by", models.CharField(blank=True, max_length=253)),
        migrations.AddField("cluster", "lowered_modes", models.JSONField(default=dict)),
        migrations.AddField("cluster", "held_back", models.JSONField(default=list)),
        migrations.AddField("cluster", "shadow", models.BooleanField(default=False)),
    ]
