import json

import pytest

from admission.cluster.queries import Write
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Phase
from admission.values import with_value
from tests.admission.plugins.examples import messages
from tests.admission.plugins.tables.resource_quota import (
    EXAMPLES,
    GROWN,
    quota,
)
from tests.admission.plugins.world import World, claim, updating
from tests.support.engine import chain, pod, release_of


def test_wording():
    assert messages(EXAMPLES["too much growth"].validated("ResourceQuota")) == [
        "exceeded quota 'q': requested requests.storage=2Gi, used 2Gi, limited to 3Gi; ask for less, free some, or have the quota raised"
    ]


@pytest.mark.parametrize("mode, note", [("warn", "it would write resourcequotas shop/q"), ("enforce", "")])
def test_a_step_that_does_not_enforce_says_what_it_would_write(mode, note):
    release = release_of(chain({"plugin": "ResourceQuota", "mode": mode, "config": {"reserve": True}}))
    decision = decide(release, manifest_review(pod(), Phase.VALIDATE), World(quota({"pods": "1"})))
    assert decision.results[0].outcome.message == note


class Contested(World):
    """Another replica has just charged one pod."""

    def __init__(self, hard):
        super().__init__(quota({"pods": hard}))
        self.newer = with_value(quota({"pods": hard}, {"pods": "1"}), ("metadata", "resourceVersion"), "2")
        self.written = []

    def answer(self, query, deadline):
        if not isinstance(query, Write):
            return super().answer(query, deadline)
        body = json.loads(query.body)
        if written := body["metadata"]["resourceVersion"] == "2":
            self.written.append(body["status"]["used"])
        return {"written": written, "object": self.newer}


@pytest.mark.parametrize(
    "reserve, hard, allowed, written",
    [(False, "1", True, []), (True, "2", True, [{"pods": "2"}]), (True, "1", False, [])],
)
def test_a_reservation_is_judged_again_after_a_lost_race(reserve, hard, allowed, written):
    cluster, release = (
        Contested(hard),
        release_of(chain({"plugin": "ResourceQuota", "config": {"reserve": reserve}})),
    )
    decision = decide(release, manifest_review(pod(), Phase.VALIDATE), cluster, may_write=True)
    assert (decision.allowed, cluster.written) == (allowed, written)


WRITES = {  # name: (object, request, the usage written)
    "a new claim": (claim(), {}, ["2Gi"]),
    "a dry run": (claim(), {"dryRun": True}, []),
    "a grown volume, past the limit": (GROWN, updating(claim(), "status"), ["9Gi"]),
}


@pytest.mark.parametrize("obj, request_, written", WRITES.values(), ids=list(WRITES))
def test_what_is_reserved(obj, request_, written):
    class Writable(World):
        def answer(self, query, deadline):
            return {"written": True} if isinstance(query, Write) else super().answer(query, deadline)

    cluster = Writable(quota({"requests.storage": "2Gi"}, {"requests.storage": "1Gi"}))
    release = release_of(chain({"plugin": "ResourceQuota", "config": {"reserve": True}}))
    decision = decide(release, manifest_review(obj, Phase.VALIDATE, **request_), cluster, may_write=True)
    bodies = [json.loads(query.body) for query in decision.facts.answers if isinstance(query, Write)]
    assert decision.allowed
    assert [body["status"]["used"]["requests.storage"] for body in bodies] == written
