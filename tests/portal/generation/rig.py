"""The log and the workers' code in one process, on a real apiserver. The test plays the webhook's caller."""

import secrets
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from admission.cluster.api import path_of
from admission.kube import kinds
from admission.kube.review import Origin
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from portal.generation import queue_runner, reconciling, syncing
from portal.generation.models import Generator, Work
from portal.generation.session import open_session
from portal.people.access import local_access
from portal.store import publishing
from portal.store.importing import Request, import_documents
from portal.store.releases import live_release
from tests.portal.generation.policies import manifest
from tests.support.clusters import context
from tests.support.engine import documents


def path(kind, name=None, namespace=""):
    known = next(entry for entry in kinds.SERVED if entry.kind == kind)
    return path_of(known.api_version, known.resource, namespace, name)


def path_to(obj):
    return path(obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace", ""))


def _session():
    return open_session(context_of(only_cluster()), config.generation, config.masks, lambda: None)


class World:
    def __init__(self, plane, log):
        self.plane, self.log = plane, log
        self.home = f"gen-{secrets.token_hex(4)}"
        self.labels = {"world": self.home}
        self.mine = {"selector": {"matchLabels": self.labels}}
        """For a rule's match: the control plane is shared."""
        self.create(manifest("Namespace", self.home))

    def publish(self, *sources, **request):
        import_documents(context(), documents(*sources), Request(publish=True, **request), local_access())

    def unpublish(self):
        publishing.roll_back(context(), 0, author=local_access())

    def call(self, method, target, body=None):
        reply = self.plane.request(method, target, body)
        assert reply.status < 300, reply.body
        return reply.body

    def create(self, obj):
        return self.call("POST", path(obj["kind"], None, obj["metadata"].get("namespace", "")), obj)

    def get(self, kind, name):
        reply = self.plane.request("GET", path(kind, name, self.home))
        return reply.body if reply.status == 200 else None

    def patch(self, obj, **change):
        return self.call("PATCH", path_to(obj), change)

    def delete(self, obj):
        self.call("DELETE", path_to(obj))

    def admit(self, obj, **request):
        """A decision on its way through the spool and the log."""
        request = {"origin": Origin.APISERVER, "uid": "request", "userInfo": {"username": "ada"}} | request
        decision = self.log.add(obj, live_release(only_cluster()), **request)
        self.log.flush()
        return decision

    def trigger(self, name="trigger", **data):
        """A ConfigMap that is created, admitted and dealt with."""
        obj = self.create(manifest("ConfigMap", name, self.home, self.labels, data=data))
        self.admit(obj)
        self.work()
        return obj

    def work(self):
        with _session() as session:
            while queue_runner.run_slice(session):
                pass

    def sync(self):
        """The number of triggers that differed. Our own writes must leave nothing for a second round."""
        with _session() as session:
            queued = syncing.queue_differences(session)
            self.work()
            assert self.errors() or syncing.queue_differences(session) == 0
        return queued

    def reconcile(self):
        with _session() as session:
            queued, errors = reconciling.reconcile(session)
        self.work()
        assert not errors
        return queued

    def let_pass(self, seconds):
        """As far as the rows can tell."""
        ago = timedelta(seconds=seconds)
        Generator.objects.update(since=F("since") - ago)
        Work.objects.update(created_at=F("created_at") - ago)
        Work.objects.exclude(due_at=None).update(due_at=timezone.now())

    def errors(self):
        return list(Work.objects.exclude(error="").values_list("error", flat=True))
