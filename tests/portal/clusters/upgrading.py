"""Run as a program: fills a database as the released version left it, migrates it, and prints what it holds."""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from portal.base.startup import start

SAMPLE = Path(__file__).with_name("released")
"""That version wrote these files, with a row in every table, so never write them again."""


def main():
    start(create=True, migrate=False)
    from django.apps import apps
    from django.core import serializers
    from django.core.management import call_command
    from django.core.management.color import no_style
    from django.db import connection, transaction
    from django.db.migrations.executor import MigrationExecutor

    released = list(json.loads((SAMPLE / "migrations.json").read_text()).items())
    old_apps = MigrationExecutor(connection).migrate(released).apps
    with patch("django.core.serializers.python.apps", old_apps), transaction.atomic():
        for row in serializers.deserialize("jsonl", (SAMPLE / "rows.jsonl").read_text()):
            row.save()
        # The released version gave the id 1 to the rows of these itself, and so left their sequences alone.
        single = ("registration", "monitor", "progress", "shadowclaim")
        counted = [model for model in old_apps.get_models() if model._meta.model_name not in single]
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), counted):
                cursor.execute(statement)
    call_command("migrate", verbosity=0)
    tables = (model for model in apps.get_models() if not model._meta.proxy)
    rows = [
        row
        for model in tables
        for row in json.loads(serializers.serialize("json", model._base_manager.all()))
    ]
    json.dump({"rows": rows, **_go_on()}, sys.stdout)


def _go_on():
    from admission.cluster.connection import Connection
    from portal.cluster_policies.models import Progress
    from portal.cluster_policies.shadow import set_shadow
    from portal.clusters.context import context_of
    from portal.clusters.models import Cluster, only_cluster
    from portal.people.access import local_access
    from portal.registration.models import Monitor, Registration
    from portal.store import holds
    from portal.store.releases import live_number, live_release, release_documents

    context = context_of(cluster := only_cluster(), Connection())
    found = {"documents": release_documents(live_number(cluster)), "modes": []}
    for act in (lambda: holds.resume(context, by=local_access()), lambda: set_shadow(context, False)):
        act()
        steps = live_release(cluster).steps
        found["modes"].append(
            {step.name: step.strictness.mode for step in steps if step.name == "DenyIngresses"}
        )
    second = Cluster.objects.create(name="second")
    for model in (Registration, Monitor, Progress):
        model.objects.create(cluster=second)
    return found | {"live": [live_number(cluster), live_number(second)]}


if __name__ == "__main__":
    main()
