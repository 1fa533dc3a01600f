from typing import Any

from django.db import migrations


def forget_statistics(_apps: Any, editor: Any) -> None:
    """With them, SQLite takes a filter's index for no better than the cluster's, and reads the whole log."""
    with editor.connection.cursor() as cursor:
        if editor.connection.vendor == "sqlite":
            cursor.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_stat1'")
            if cursor.fetchone():
                cursor.execute("DELETE FROM sqlite_stat1 WHERE tbl = 'log_decision'")


class Migration(migrations.Migration):
    dependencies = [("log", "0006_late_hours_and_damage")]

    operations = [migrations.RunPython(forget_statistics, migrations.RunPython.noop)]
