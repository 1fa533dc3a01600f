"""Put the cluster into the key of the hourly counts, which takes new tables.

On PostgreSQL, workers of the version before go on storing during an upgrade, and their statement names the
old table and its key. So that table stays as it is, as the new one's partition for the first cluster.
"""

from typing import Any

from django.db import migrations, models

KEYS = {
    "calls": ("hour", "namespace", "phase", "result", "up_to_microseconds"),
    "findings": ("hour", "namespace", "step", "policy", "rule", "mode", "what", "lifted_by"),
}


def move_counts(apps: Any, editor: Any) -> None:
    is_postgresql = editor.connection.vendor == "postgresql"
    if is_postgresql:  # no batch may be half stored, or the two could wait for each other
        editor.execute("SELECT 1 FROM log_usage FOR UPDATE")
    for name, keys in KEYS.items():
        old, new = f"log_hourly{name}", f"log_hourly_{name}"
        editor.execute(f"ALTER TABLE {old} ADD COLUMN cluster_id bigint NOT NULL DEFAULT 1")
        if is_postgresql:
            editor.execute(
                f"CREATE TABLE {new} (LIKE {old} INCLUDING DEFAULTS) PARTITION BY LIST (cluster_id)"
            )
            editor.execute(f"ALTER TABLE {new} ATTACH PARTITION {old} FOR VALUES IN (1)")
            editor.execute(f"CREATE TABLE {new}_others PARTITION OF {new} DEFAULT")
            editor.execute(f"CREATE UNIQUE INDEX {new}_key ON {new} (cluster_id, {', '.join(keys)})")
            editor.execute(f"ANALYZE {new}")
        else:
            editor.create_model(model := apps.get_model("log", f"hourly{name}"))
            columns = ", ".join(editor.quote_name(field.column) for field in model._meta.concrete_fields)
            editor.execute(f"INSERT INTO {new} ({columns}) SELECT {columns} FROM {old}")
            editor.execute(f"DROP TABLE {old}")


def described(name: str, keys: tuple[str, ...]) -> list[Any]:
    cluster: Any = models.ForeignKey(
        "clusters.cluster", models.PROTECT, "+", db_default=1, db_constraint=False, db_index=False
    )
    return [
        migrations.AddField(f"hourly{name}", "cluster", cluster),
        migrations.AlterField(
            f"hourly{name}", "pk", models.CompositePrimaryKey("cluster", *keys, serialize=False)
        ),
        migrations.AlterModelTable(f"hourly{name}", f"log_hourly_{name}"),
    ]


class Migration(migrations.Migration):
    dependencies = [("log", "0004_by_cluster")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[one for name, keys in KEYS.items() for one in described(name, keys)]
        ),
        migrations.RunPython(move_counts),
    ]
