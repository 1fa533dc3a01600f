"""Give every stored row to the first cluster, without rewriting the large tables.

A column with a constant default costs no more than a note in the catalogue. Django would copy the table for
it on SQLite, so the statements are written here. Each one commits alone and can be repeated: storing waits
for none of them for long, and a migration that was interrupted goes on.
"""

from typing import Any

from django.db import migrations, models
from django.db.models import F, Q

from portal.log.models import KnownName

FILTERS = ("namespace", "kind", "user", "release", "operation")
RESULTS = {
    "allowed": "allowed",
    "patched": "patched",
    "warned": "warned",
    "audited": "audited",
    "error": "erred",
}
OLD_INDEXES = {
    "decision": [f"log_decision_{name}" for name in (*FILTERS, *RESULTS, "phase", "denied", "known_name")],
    "mention": ["log_mention_step"],
    "body": ["log_body_allowed", "log_body_denied"],
    "receipt": [],
    "gap": [],
}
OLD_INDEXED_COLUMNS = {"receipt": "stored_at", "gap": "last"}
INDEXES = {
    "decision": [
        models.Index(fields=["cluster", "id"], name="log_decisions_time"),
        *(models.Index(fields=["cluster", name, "id"], name=f"log_decisions_{name}") for name in FILTERS),
        models.Index(fields=["cluster", "phase", "id", "allowed", "patched"], name="log_decisions_phase"),
        models.Index(
            fields=["cluster", "id", "phase"], condition=Q(allowed=False), name="log_decisions_denied"
        ),
        models.Index(F("cluster"), KnownName(), F("id"), name="log_decisions_known_name"),
        *(
            models.Index(fields=["cluster", "id"], condition=Q(**{flag: True}), name=f"log_decisions_{name}")
            for name, flag in RESULTS.items()
        ),
    ],
    "mention": [models.Index(fields=["cluster", "step", "decision"], name="log_mentions_step")],
    "body": [
        models.Index(fields=["cluster", "used_at"], condition=Q(denied=False), name="log_bodies_allowed"),
        models.Index(fields=["cluster", "used_at"], condition=Q(denied=True), name="log_bodies_denied"),
    ],
    "receipt": [models.Index(fields=["cluster", "stored_at"], name="log_receipts_time")],
    "gap": [models.Index(fields=["cluster", "last"], name="log_gaps_time")],
}


def cluster_field(related_name: str = "+") -> "models.ForeignKey[Any, Any]":
    return models.ForeignKey(
        "clusters.cluster", models.PROTECT, related_name, db_default=1, db_constraint=False, db_index=False
    )


def add_columns(_apps: Any, editor: Any) -> None:
    for name in INDEXES:
        with editor.connection.cursor() as cursor:
            columns = editor.connection.introspection.get_table_description(cursor, f"log_{name}")
        if "cluster_id" not in [column.name for column in columns]:
            editor.execute(f"ALTER TABLE log_{name} ADD COLUMN cluster_id bigint NOT NULL DEFAULT 1")


def replace_indexes(apps: Any, editor: Any) -> None:
    connection = editor.connection
    is_postgresql = connection.vendor == "postgresql"
    # An empty database is set up in one transaction, where PostgreSQL builds no index concurrently.
    how = {"concurrently": True} if is_postgresql and not connection.in_atomic_block else {}
    drop = f"DROP INDEX {'CONCURRENTLY' if how else ''} IF EXISTS"
    for name, indexes in INDEXES.items():
        model = apps.get_model("log", name)
        with connection.cursor() as cursor:
            found = connection.introspection.get_constraints(cursor, f"log_{name}")
            if is_postgresql:  # an interrupted build leaves an index that is of no use
                cursor.execute("SELECT indexrelid::regclass::text FROM pg_index WHERE NOT indisvalid")
            broken = {row[0] for row in cursor.fetchall()} if is_postgresql else set()
        for index in indexes:
            if index.name in broken:
                editor.execute(f"{drop} {index.name}")
            if index.name in broken or index.name not in found:
                editor.add_index(model, index, **how)
        unnamed = (key for key, one in found.items() if one["columns"] == [OLD_INDEXED_COLUMNS.get(name, "")])
        for old in (*OLD_INDEXES[name], *unnamed):
            editor.execute(f"{drop} {editor.quote_name(old)}")
        if is_postgresql:  # or it would take the one cluster for a rare value
            editor.execute(f"ANALYZE log_{name}")


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("clusters", "0001_initial"), ("log", "0003_lapses")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                *(
                    migrations.AddField(
                        name, "cluster", cluster_field("decisions" if name == "decision" else "+")
                    )
                    for name in INDEXES
                ),
                *(migrations.RemoveIndex(name, old) for name, olds in OLD_INDEXES.items() for old in olds),
                *(migrations.AddIndex(name, index) for name, indexes in INDEXES.items() for index in indexes),
                migrations.AlterField("receipt", "stored_at", models.DateTimeField()),
                migrations.AlterField("gap", "last", models.DateTimeField(verbose_name="until")),
                # The one row has the id 1, so old and new workers take turns on the same lock.
                migrations.RemoveField("usage", "id"),
                migrations.AddField(
                    "usage",
                    "cluster",
                    models.OneToOneField(
                        "clusters.cluster",
                        models.CASCADE,
                        related_name="+",
                        primary_key=True,
                        serialize=False,
                        db_column="id",
                        db_constraint=False,
                    ),
                ),
            ]
        ),
        migrations.RunPython(add_columns),
        migrations.RunPython(replace_indexes),
    ]
