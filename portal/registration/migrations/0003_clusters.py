from typing import Any

import django.db.models.deletion
from django.core.management.color import no_style
from django.db import migrations, models


def add_cluster(model: str, field: Any = models.OneToOneField, **options: Any) -> migrations.AddField:
    column = field(
        "clusters.cluster",
        django.db.models.deletion.PROTECT,
        default=1,
        editable=False,
        related_name="+",
        **options,
    )
    return migrations.AddField(model, "cluster", column, preserve_default=False)


def move_sequences_on(apps: Any, schema_editor: Any) -> None:
    """Each table's one row was given the id 1, which PostgreSQL would offer to the next row too."""
    tables = [apps.get_model("registration", name) for name in ("Registration", "Monitor")]
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), tables):
        schema_editor.execute(statement)


def hand_to_the_cluster(apps: Any, schema_editor: Any) -> None:
    if home := apps.get_model("registration", "Home").objects.first():
        apps.get_model("clusters", "Cluster").objects.filter(pk=1).update(uid=home.uid, address=home.address)
    if apps.get_model("registration", "Registration").objects.exists():
        flags = apps.get_model("store", "ServerFlags").objects
        flags.update_or_create(cluster_id=1, defaults={"has_connection": True})


class Migration(migrations.Migration):
    dependencies = [
        ("registration", "0002_home_and_lost_releases"),
        ("store", "0003_holds_of_the_cluster"),
    ]

    operations = [
        migrations.RunPython(hand_to_the_cluster),
        migrations.DeleteModel("Home"),
        add_cluster("registration"),
        add_cluster("monitor"),
        add_cluster("replica", models.ForeignKey, db_index=False),
        add_cluster("lostrelease", models.ForeignKey, db_index=False),
        migrations.AlterField("replica", "name", models.CharField(max_length=253)),
        migrations.AlterField("lostrelease", "mark", models.CharField(max_length=100)),
        migrations.AddConstraint(
            "replica", models.UniqueConstraint(fields=("cluster", "name"), name="one_replica")
        ),
        migrations.AddConstraint(
            "lostrelease", models.UniqueConstraint(fields=("cluster", "mark"), name="one_lost_release")
        ),
        migrations.RunPython(move_sequences_on),
    ]
