from typing import Any

import django.db.models.deletion
from django.db import migrations, models

SHADOW = "every step (shadow mode)"
UNTIL_CHECKED = " (until it passes the checks)"
FLAGS = ("allowed_hosts", "exclusions", "recorded_kinds", "skip_rules")


def holds_in(lowered: dict[str, str]) -> dict[str, object]:
    waiting = [key for key in lowered if key.endswith(UNTIL_CHECKED)]
    return {
        "lowered_modes": {key: mode for key, mode in lowered.items() if key not in (SHADOW, *waiting)},
        "held_back": sorted(key.removesuffix(UNTIL_CHECKED) for key in waiting),
        "shadow": SHADOW in lowered,
    }


def hand_to_the_cluster(apps: Any, schema_editor: Any) -> None:
    releases = apps.get_model("store", "Release").objects
    cluster = apps.get_model("clusters", "Cluster").objects.filter(pk=1)
    for number, lowered in releases.exclude(lowered={}).values_list("number", "lowered"):
        releases.filter(number=number).update(**holds_in(lowered))
    if newest := releases.order_by("number").last():
        cluster.update(live_number=newest.number, **holds_in(newest.lowered))
    if installation := apps.get_model("store", "Installation").objects.first():
        cluster.update(pinned_by=installation.pinned_by)
        flags = {name: getattr(installation, name) for name in FLAGS}
        apps.get_model("store", "ServerFlags").objects.create(cluster_id=1, **flags)


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_live_release_and_holds"),
        ("store", "0002_exception_workload"),
    ]

    operations = [
        migrations.CreateModel(
            name="ServerFlags",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("has_connection", models.BooleanField(default=False)),
                ("allowed_hosts", models.JSONField(default=list)),
                ("exclusions", models.JSONField(null=True)),
                ("recorded_kinds", models.JSONField(default=list)),
                ("skip_rules", models.JSONField(default=list)),
                (
                    "cluster",
                    models.OneToOneField(
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={"default_permissions": ()},
        ),
        migrations.AddField("release", "lowered_modes", models.JSONField(default=dict)),
        migrations.AddField("release", "held_back", models.JSONField(default=list)),
        migrations.AddField("release", "shadow", models.BooleanField(default=False)),
        migrations.RunPython(hand_to_the_cluster),
        # The column goes whole. A replica of the older version then fails to read a release, and keeps its
        # copy. If only shadow mode's key went, that replica would begin to enforce.
        migrations.RemoveField("release", "lowered"),
        *(migrations.RemoveField("installation", name) for name in (*FLAGS, "pinned_by")),
    ]
