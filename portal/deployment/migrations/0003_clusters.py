from typing import Any

import django.db.models.deletion
from django.core.management.color import no_style
from django.db import migrations, models


def move_sequence_on(apps: Any, schema_editor: Any) -> None:
    """The one row was given the id 1, which PostgreSQL would offer to the next row too."""
    tables = [apps.get_model("deployment", "HookToken")]
    for statement in schema_editor.connection.ops.sequence_reset_sql(no_style(), tables):
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0001_initial"),
        ("deployment", "0002_key"),
    ]

    operations = [
        migrations.AddField(
            "hooktoken",
            "cluster",
            models.OneToOneField(
                "clusters.cluster",
                django.db.models.deletion.PROTECT,
                default=1,
                editable=False,
                related_name="+",
            ),
            preserve_default=False,
        ),
        migrations.RunPython(move_sequence_on),
    ]
