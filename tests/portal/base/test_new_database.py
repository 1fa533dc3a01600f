"""A database that is set up from the models is the one that the migrations give."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from devtools.environment import clean_environment

# Django numbers these rows in the order in which the migrations happen to run.
WITHOUT_IDS = {
    "django_migrations": "app, name",
    "django_content_type": "app_label, model",
    "auth_permission": "codename, name",
}


def columns(sql):
    """Without what means nothing to SQLite: their order, their words' order, quotes and a number's width."""
    plain = sql.replace('"', "").replace("bigint", "integer").replace(" AUTOINCREMENT", "")
    return sorted(sorted(part.split()) for part in plain.partition("(")[2].removesuffix(")").split(", "))


def rows(database, table):
    some = WITHOUT_IDS.get(table, "*")
    return sorted(sorted(dict(row).items()) for row in database.execute(f"SELECT {some} FROM {table}"))


def contents(folder, *arguments):
    environment = clean_environment(GATEHOUSE_DATA_DIR=str(folder))
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    with closing(sqlite3.connect(folder / "gatehouse.sqlite3")) as database:
        database.row_factory = sqlite3.Row
        schema = database.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        return {
            name: (columns(sql), rows(database, name)) if kind == "table" else sql
            for kind, name, sql in schema.fetchall()
        }


def test_it_has_the_same_tables_indexes_and_rows(tmp_path):
    migrated = contents(tmp_path / "migrated", "-m", "portal", "manage", "migrate")
    new = contents(tmp_path / "new", "-c", "from portal.base.startup import start; start(create=True)")
    assert len(migrated["clusters_cluster"][1]) == 1
    assert new == migrated
