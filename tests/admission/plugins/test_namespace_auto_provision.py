import json

import pytest

from admission.base.errors import LookupFailed
from admission.cluster.queries import Write
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from tests.admission.plugins.tables.namespace_auto_provision import EXAMPLES, NAME
from tests.admission.plugins.world import World, namespace
from tests.support.engine import chain, pod, release_of


@pytest.mark.parametrize("title", EXAMPLES)
def test_only_a_create_in_a_missing_namespace_writes(title):
    results = EXAMPLES[title].mutated(NAME).results
    written = [json.loads(write.body)["metadata"] for result in results for write in result.writes]
    assert written == ([{"name": "shop"}] if "missing" in title else [])


class Writable(World):
    def __init__(self, reply):
        super().__init__(gone=["shop"])
        self.reply, self.writes = reply, 0

    def answer(self, query, deadline):
        if not isinstance(query, Write):
            return super().answer(query, deadline)
        self.writes += 1
        if isinstance(self.reply, Exception):
            raise self.reply
        return {"written": self.reply, "object": namespace()}


WRITES = {  # name: (the write's reply, dry run, later steps, allowed, writes made)
    "created": (True, False, [], True, 1),
    "another request was first": (False, False, [], True, 1),
    "any other failure": (LookupFailed("forbidden"), False, [], False, 1),
    "a dry run": (True, True, [], True, 0),
    "a later step refuses": (True, False, [{"plugin": "AlwaysDeny"}], False, 1),
}


@pytest.mark.parametrize("reply, dry_run, later, allowed, writes", WRITES.values(), ids=list(WRITES))
def test_the_write(reply, dry_run, later, allowed, writes):
    cluster, release = Writable(reply), release_of(chain({"plugin": NAME}, *later))
    decision = decide(release, manifest_review(pod(), dryRun=dry_run), cluster, may_write=True)
    assert (decision.allowed, cluster.writes) == (allowed, writes)
