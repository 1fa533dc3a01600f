"""A namespace of its own on a real apiserver, and the workers' code in this process."""

from datetime import timedelta

from django.db.models import F

from portal.cleanup import jobs
from portal.cleanup.models import Cleanup
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from tests.portal.generation.policies import manifest
from tests.portal.generation.rig import World
from tests.support.cleanup import cleanup_policy


class Shop(World):
    def add(self, name, kind="ConfigMap", labels=None, **fields):
        return self.create(manifest(kind, name, self.home, self.labels | (labels or {}), **fields))

    def policy(self, **spec):
        return cleanup_policy(resources=self.mine, **spec)

    def names(self):
        listed = self.call("GET", f"/api/v1/namespaces/{self.home}/configmaps")["items"]
        return [one["metadata"]["name"] for one in listed]

    def run(self, job=jobs.run_due):
        return job(context_of(only_cluster()), config.cleanup, config.masks, lambda: None)

    def come_due(self, days=1):
        ago = timedelta(days=days)
        Cleanup.objects.update(since=F("since") - ago, due_at=F("due_at") - ago)
        return self.run()
