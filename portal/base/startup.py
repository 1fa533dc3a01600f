"""Bring up Django on a data folder."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import django

from portal.config import config

_VITAL_TABLES = (
    "clusters_",
    "store_",
    "registration_",
    "deployment_",
    "following_",
    "jobs_",
    "log_gap",
    "log_usage",
)


class NoStore(Exception):
    """A command that only reads was pointed at a folder with nothing in it."""


def start(*, create: bool = False, migrate: bool = True) -> None:
    """The embedded database is migrated here. One given by DATABASE_URL is, only when it is empty."""
    data = config.data
    if not create and not config.storage.database_url and not data.database.exists():
        raise NoStore(f"{data.root} holds no Gatehouse data; give --data-dir, or import or serve first")
    data.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ["DJANGO_SETTINGS_MODULE"] = "portal.settings"
    with (data.root / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not data.secret_key.exists() or not data.secret_key.stat().st_size:
            data.secret_key.touch(mode=0o600)
            data.secret_key.write_text(secrets.token_urlsafe(50))
        django.setup()
        if migrate:
            _migrate(create=create)


def migrate_now() -> None:
    """For a server that has started without its database."""
    with (config.data.root / "setup.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _migrate()


def awaits_upgrade() -> bool:
    """Whether `migrate_now` would change an embedded database that has been in use."""
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    if connection.vendor != "sqlite" or not config.installation.migrate:
        return False
    executor = MigrationExecutor(connection)
    return bool(
        executor.loader.applied_migrations and executor.migration_plan(executor.loader.graph.leaf_nodes())
    )


def check_embedded_tables() -> None:
    """Raises DatabaseError if SQLite finds damage in what the registration needs. The log would take long."""
    from django.db import DatabaseError, connection

    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            if table.startswith(_VITAL_TABLES):
                cursor.execute(f"PRAGMA quick_check({connection.ops.quote_name(table)})")
                if cursor.fetchall() != [("ok",)]:
                    raise DatabaseError(f"the table {table} is damaged")


def _migrate(*, create: bool = True) -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from portal.base.new_database import create_tables

    with _alone_on_the_database():
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if not config.installation.migrate:
            raise NoStore("the database is not set up for this version; run `gatehouse manage migrate`")
        if not create and not executor.loader.applied_migrations:
            raise NoStore("the database holds no Gatehouse data; name another, or import or serve first")
        if connection.vendor != "sqlite" and executor.loader.applied_migrations:
            # Other replicas may be running on it, so an upgrade is the operator's call.
            raise NoStore("the database is from an older Gatehouse; run `gatehouse manage migrate`")
        if connection.vendor == "sqlite" and not connection.introspection.table_names():
            create_tables()
        call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def _alone_on_the_database() -> Iterator[None]:
    """Pods that start together on an empty PostgreSQL share no folder, so no file lock orders them."""
    from django.db import connection, transaction

    if connection.vendor != "postgresql":
        yield
        return
    # A transaction's lock, since a pooler may give each statement outside one another session.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('gatehouse migrations'))")
        yield
