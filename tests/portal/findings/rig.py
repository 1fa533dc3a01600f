"""The store, the log and the jobs in one process."""

import json
import os
from datetime import timedelta

from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

import tasks.audit
import tasks.events
import tasks.reports
import tasks.scans  # noqa: F401
from admission.cluster.connection import Connection
from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.engine.decision import new_decision_id
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from portal.clusters.models import only_cluster
from portal.config import config
from portal.findings.models import Finding
from portal.jobs.models import Job
from portal.log.ids import to_milliseconds
from portal.people.access import local_access
from portal.people.models import Profile
from portal.scheduling.runner import run_job
from portal.store.importing import Request, import_documents
from portal.store.releases import live_release
from tests.portal.jobs.rig import period
from tests.support.clusters import context
from tests.support.engine import documents

HAS_TEAM = {"metadata": {"labels": {"team": "?*"}}}


def policy(name="team", kind="Pod", *, severity="", spec=None, rule=None, namespaces=None, **validate):
    """In audit mode. By default it asks for the label `team`."""
    body = {"failureAction": "Audit", "message": "name a team", **validate}
    if "deny" not in body:
        body.setdefault("pattern", HAS_TEAM)
    resources = {"kinds": [kind], **({"namespaces": namespaces} if namespaces else {})}
    check = {"name": "check", "match": {"any": [{"resources": resources}]}, "validate": body, **(rule or {})}
    annotations = {"policies.kyverno.io/severity": severity} if severity else {}
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"rules": [check], **(spec or {})},
    }


def exception(step="team", ends="2999-01-01", name="for-now", **objects):
    spec = {"reason": "migrating", "owner": "platform", "ends": ends, "lifts": [{"step": step}]}
    return {
        "apiVersion": "gatehouse.dev/v1",
        "kind": "Exception",
        "metadata": {"name": name},
        "spec": spec | {"objects": objects},
    }


def publish(*sources, **request):
    hosts = Connection(allowed_hosts=config.connection.allowed_hosts)
    import_documents(context(hosts), documents(*sources), Request(publish=True, **request), local_access())


def admit(log, manifest, phase=Phase.VALIDATE, cluster=None, ago=None, **request):
    """As the webhook does."""
    release = live_release(only_cluster())
    review = manifest_review(manifest, phase, origin=Origin.APISERVER, uid=os.urandom(8).hex(), **request)
    decision = decide(release, review, cluster or NoCluster(), audit_seconds=5)
    # Ids tell time in milliseconds, and a test admits faster than that.
    now = to_milliseconds(timezone.now() - (ago or timedelta()))
    log.clock = now if ago else max(now, getattr(log, "clock", 0) + 1)
    decision.id = f"{log.clock:012x}{new_decision_id()[12:]}"
    log.writer.append(decision, release)
    return decision


def run(name, **arguments):
    job = Job.objects.create(cluster=only_cluster(), name=name, arguments=arguments)
    run_job(job.pk)
    job.refresh_from_db()
    return job


def settle(log):
    """Stores the spool, and runs the jobs that the scheduler would start for it."""
    log.flush()
    for name in ("findings", "audit"):
        while period(name):
            assert run(name).error == ""


def findings():
    rows = Finding.objects.select_related("subject", "rule").order_by("subject__name", "rule__step", "id")
    return [(one.subject.name, one.rule.step, one.closed_as or one.result) for one in rows]


def client_of(role, *namespaces):
    user = User.objects.create_user("-".join((role, *namespaces)), is_staff=True)
    Profile.objects.update_or_create(user=user, defaults={"role": role, "namespaces": list(namespaces)})
    client = Client(headers={"host": "localhost"})
    client.force_login(user)
    return client


def lines_of(data):
    return [json.loads(line) for line in data.splitlines()]
