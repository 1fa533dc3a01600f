"""A large log, filled through the spool and the storing path without deciding every request anew.

The pods and policies are those of ../shared/bench, with one mutator, so a request makes two decisions.
Import this once Django is set up.
"""

import json
import random
import time
from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

from admission.cluster.connection import Connection
from admission.cluster.no_cluster import NoCluster
from admission.documents.document import Document
from admission.engine.decide import admit
from admission.engine.decision import Decision
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Review
from admission.spool import segments
from admission.spool.batch import Packer
from admission.spool.writer import SpoolWriter
from admission.values import with_value, without
from benchmarks.workload import USER, Workload, pods
from portal.clusters.context import context_of
from portal.clusters.models import only_cluster
from portal.config import config
from portal.log.storing import store
from portal.people.access import local_access
from portal.store.drafts import save_documents
from portal.store.models import Revision
from portal.store.proposals import propose
from portal.store.publishing import publish
from portal.store.releases import live_release

POOL = 1000
BATCH = 250
"""Requests. Their decisions are about what a relay sends at once under load."""
USERS = 50
SPACING_MILLISECONDS = 100
LABEL = ("metadata", "labels", "cost-centre")
_VARIABLE = ("spec", "containers", 0, "env", 0, "value")


def mutator(value: str = "shared") -> Document:
    rule = {
        "name": "add",
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "mutate": {"patchStrategicMerge": {"metadata": {"labels": {"+(cost-centre)": value}}}},
    }
    head = {"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "cost-centre"}}
    return Document(head | {"spec": {"rules": [rule]}})


def drafts_of(documents: list[Document]) -> list[Revision]:
    saved = save_documents(documents, author=local_access())
    return [entry.draft for entry in saved.entries if entry.draft]


class Traffic:
    """Each request has the verdicts of one in a pool, and an id, time, user, name and `spec` of its own.

    The oldest twentieth are named `batch-`, the others `web-`. One in four has a `generateName`.
    """

    def __init__(self, decisions: int) -> None:
        context = context_of(only_cluster(), Connection())
        publish(propose(context, drafts_of([*Workload().documents, mutator()])), author=local_access())
        self._release = live_release(context.cluster)
        reviews = (manifest_review(pod, userInfo=USER) for pod in pods(POOL))
        self._pool = [admit(self._release, review, NoCluster()) for review in reviews]
        self._planned = decisions // 2
        self._start = time.time_ns() // 1_000_000 - self._planned * SPACING_MILLISECONDS
        self._random = random.Random(1)
        self._folder = config.data.spool
        self.requests = 0

    def batches(self, decisions: int) -> Iterator[None]:
        """Yields when the spool holds a batch, until there have been this many decisions in all."""
        writer = SpoolWriter(self._folder, config.log)
        while count := min(BATCH, decisions // 2 - self.requests):
            for _ in range(count):
                for decision in self._next_request():
                    writer.append(decision, self._release)
            writer.upkeep()
            yield
        writer.close()

    def ship(self) -> None:
        """What the relay and a worker do with a batch, but for the broker."""
        packer = Packer("benchmark")
        for name in segments.names_in(self._folder):
            packer.add(self._folder / name)
        store(json.loads(json.dumps(packer.message())), cluster=only_cluster())  # as Celery does
        for name in packer.names:
            (self._folder / name).unlink()

    def _next_request(self) -> Iterator[Decision]:
        number, bits = self.requests, self._random.getrandbits
        self.requests += 1
        family = "batch" if number < self._planned // 20 else "web"
        prefix = f"{family}-{bits(8):02x}-"
        names = {"name": f"{prefix}{number}"} | ({} if number % 4 else {"generateName": prefix})
        user = USER | {"username": f"user-{self._random.randrange(USERS)}"}
        for call, decision in enumerate(self._pool[number % POOL]):
            review = decision.review
            own = without(names, "name") if "generateName" in names and not call else names
            metadata = without(review.subject["metadata"], "name") | own
            obj = with_value(review.subject, _VARIABLE, str(number)) | {"metadata": metadata}
            fields = {"uid": str(UUID(int=bits(128))), "name": own.get("name", ""), "userInfo": user}
            yield replace(
                decision,
                id=f"{self._start + number * SPACING_MILLISECONDS + call:012x}{bits(80):020x}",
                review=Review(review.request | fields | {"object": obj}, review.phase),
            )
