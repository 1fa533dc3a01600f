from typing import Any

from django.db import migrations


def hand_to_the_first_cluster(apps: Any, schema_editor: Any) -> None:
    apps.get_model("store", "Entry").objects.filter(source="cluster").update(cluster_id=1)
    arrival = apps.get_model("store", "Arrival")
    numbers = apps.get_model("store", "Release").objects.values_list("number", flat=True)
    arrival.objects.bulk_create((arrival(cluster_id=1, release_id=number) for number in numbers), 1000)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0006_fleet"),
    ]

    operations = [
        migrations.RunPython(hand_to_the_first_cluster, migrations.RunPython.noop),
    ]
