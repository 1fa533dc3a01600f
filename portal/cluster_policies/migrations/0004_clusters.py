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
    tables = [apps.get_model("following", name) for name in ("Progress", "ShadowClaim")]
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), tables):
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("following", "0003_unready"),
    ]

    operations = [
        *map(add_cluster, ("progress", "shadowclaim", "comparison")),
        *(
            add_cluster(model, models.ForeignKey, db_index=False)
            for model in ("applied", "unready", "difference")
        ),
        migrations.RemoveConstraint("applied", "one_applied"),
        migrations.AddConstraint(
            "applied",
            models.UniqueConstraint(
                fields=("cluster", "group", "kind", "namespace", "name"), name="one_applied"
            ),
        ),
        migrations.AddIndex(
            "unready", models.Index(fields=["cluster", "id"], name="following_unready_order")
        ),
        migrations.AddIndex(
            "difference", models.Index(fields=["cluster", "policy"], name="following_difference_policy")
        ),
        migrations.RunPython(move_sequences_on),
    ]
