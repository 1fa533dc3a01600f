from typing import Any

from django.db import migrations, models


def fill(apps: Any, schema_editor: Any) -> None:
    apps.get_model("clusters", "Cluster").objects.update(shared_number=models.F("live_number"))


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_unmarked_copies"),
    ]

    operations = [
        migrations.AddField("cluster", "removed_at", models.DateTimeField(blank=True, null=True)),
        migrations.AddField("cluster", "shared_number", models.PositiveIntegerField(db_default=0, default=0)),
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
