"""What only a real database shows: locks, and rows from before there were clusters."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SET_UP = """
import django
django.setup()
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from portal.clusters.models import Cluster, only_cluster
from portal.findings import lifecycle
from portal.findings.models import Check, Finding
from portal.findings.object_results import Reference, Sighting, Verdict, digest

def see(cluster, name, status):
    about = Reference("", "v1", "pods", "Pod", "shop", name, "")
    verdicts = {check.key: Verdict(status) for check in Check.objects.filter(rule__in=("", "check"))}
    lifecycle.record(cluster, [Sighting(cluster.pk, about, timezone.now(), 1, verdicts)], with_events=True)

def show():
    rows = Finding.objects.order_by("id").values_list("cluster__name", "subject__name", "closed_as")
    print(*(" ".join(row).strip() for row in rows), sep=", ")
"""

UPGRADE = """
before = [("findings", "0002_count_repeats"), ("jobs", "0002_clock")]
old, now = MigrationExecutor(connection).migrate(before).apps.get_model, timezone.now()
rule = old("findings.Check").objects.create(step="team", active=True, scanned=True)
web = old("findings.Subject").objects.create(id=digest("", "pods", "shop", "web"), name="web", seen_at=now)
old("findings.Finding").objects.create(subject=web, rule=rule, release=1, first_seen=now, last_seen=now)
for state, result in (("done", {"release": 1}), ("done", {"release": 2}), ("failed", {})):
    old("jobs.Job").objects.create(name="scan", periodic=True, state=state, result=result, finished_at=now)
call_command("migrate", verbosity=0)
old("findings.Backlog").objects.create(decisions="")  # as a worker that is not upgraded yet does
old("jobs.Job").objects.create(name="register")

from portal.findings.scanning import last_scan
from portal.jobs.models import JobSchedule
print(last_scan(only_cluster()).result, list(JobSchedule.objects.values_list("name", "failed")))
other = Cluster.objects.create(pk=2, name="other")
Check.objects.create(cluster=other, step="team", active=True, scanned=True)
see(other, "web", "fail")
see(only_cluster(), "web", "pass")
show()
"""

LOCKS = """
from concurrent.futures import ThreadPoolExecutor
call_command("migrate", verbosity=0)
from admission.rule import Mode
from portal.store.installation import writing
from tests.portal.findings.rig import policy, publish, run

def meanwhile(work):
    def impatiently():
        connection.cursor().execute("SET lock_timeout = '5s'")
        work()
    ThreadPoolExecutor().submit(impatiently).result()

cluster = only_cluster()
publish(policy())
with writing():
    meanwhile(lambda: see(cluster, "old", "fail"))
see(cluster, "untouched", "fail")
with lifecycle.writing_findings(cluster):
    see(cluster, "old", "fail")
    see(cluster, "new", "fail")
    meanwhile(lambda: publish(policy(), mode=Mode.OFF))
show()
from portal.jobs.models import Job
run(Job.objects.get(name__startswith="findings").name)
show()
"""


def printed_by(script, folder, database_url):
    variables = {"GATEHOUSE_DATA_DIR": str(folder), "DATABASE_URL": database_url}
    done = subprocess.run(
        [sys.executable, "-c", SET_UP + script],
        env=os.environ | variables | {"DJANGO_SETTINGS_MODULE": "portal.settings"},
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def test_stored_findings_go_on_under_the_first_cluster(request, tmp_path, database):
    url = request.getfixturevalue("postgres") if database == "postgres" else ""
    assert printed_by(UPGRADE, tmp_path, url) == [
        "{'release': 2} [('scan', True)]",
        "default web fixed, other web",
    ]


def test_findings_and_publishers_do_not_wait_for_each_other(tmp_path, postgres):
    assert printed_by(LOCKS, tmp_path, postgres) == [
        "default old, default untouched rule_gone, default new",
        "default old rule_gone, default untouched rule_gone, default new rule_gone",
    ]
