from typing import Any

from django.db import migrations
from django.utils import timezone


def note_upgrade(apps: Any, schema_editor: Any) -> None:
    """In shadow mode nothing is deleted, and ending it is a decision of its own."""
    database = schema_editor.connection.alias
    followed = apps.get_model("following", "Progress").objects.using(database).filter(cluster__shadow=False)
    for cluster in followed.values_list("cluster", flat=True):
        apps.get_model("cleanup", "Upgrade").objects.using(database).create(
            cluster_id=cluster, at=timezone.now()
        )


class Migration(migrations.Migration):
    dependencies = (
        ("cleanup", "0001_initial"),
        ("following", "0004_clusters"),
        ("store", "0003_holds_of_the_cluster"),
    )

    operations = (migrations.RunPython(note_upgrade, migrations.RunPython.noop),)
