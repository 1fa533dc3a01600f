"""Set up an empty SQLite database straight from the models.

Replaying every migration takes several times as long as the rest of a first start. PostgreSQL still does
that, since its partitions are in no model.
"""

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder


def create_tables() -> None:
    """All or nothing. A test demands the same tables, indexes and rows as the migrations give."""
    with connection.schema_editor(atomic=True) as editor:
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        editor.create_model(MigrationRecorder.Migration)
        add_first_rows()


def add_first_rows() -> None:
    applied = MigrationRecorder.Migration
    applied.objects.bulk_create(
        applied(app=app, name=name) for app, name in MigrationLoader(None).disk_migrations
    )
    apps.get_model("clusters", "Cluster").objects.create()
