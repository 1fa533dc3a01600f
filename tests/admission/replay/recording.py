"""Traffic as the apiserver would send it, in the log's real format, with no database."""

import json
from uuid import uuid4

from admission.cluster.no_cluster import NoCluster
from admission.engine.decide import decide
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Phase
from admission.releases.linking import compile_release
from admission.replay.calls import Call, short_record
from admission.replay.comparing import Comparison
from admission.replay.pairing import pair
from admission.replay.tally import Tally
from admission.spool.lines import decision_line, pieces_of
from admission.spool.redaction import Redactor
from admission.values import with_value
from portal.config import config
from tests.support.engine import documents

USER = {"username": "dev", "groups": ["developers"], "extra": {"scopes": ["all"]}}
START = 1_800_000_000_000


def release(*sources, number=1):
    return compile_release(documents(*sources), number)


def stored(obj):
    """What the apiserver adds between the phases."""
    metadata = obj["metadata"]
    name = metadata.get("name") or metadata["generateName"] + uuid4().hex[:5]
    added = {"name": name, "uid": str(uuid4()), "creationTimestamp": "2027-01-15T08:00:00Z"}
    return obj | {"metadata": metadata | added, "status": {"phase": "Pending"}}


def with_sidecar(obj):
    """What another webhook does."""
    containers = [{"name": "proxy", "image": "envoy:1"}, *obj["spec"]["containers"]]
    return with_value(obj, ("spec", "containers"), containers)


class Recording:
    def __init__(self, *policies, cluster=None, redact=None, start=START):
        self.release = release(*policies)
        self.cluster = cluster or NoCluster()
        self.now = start
        self.decisions = []
        self._redactor = Redactor(redact or config.masks)

    def call(self, phase, obj, after=5, **request):
        request = {"origin": Origin.APISERVER, "uid": str(uuid4()), "userInfo": USER} | request
        decision = decide(self.release, manifest_review(obj, phase, **request), self.cluster)
        self.now += after
        decision.id = f"{self.now:012x}{decision.id[12:]}"
        self.decisions.append(decision)
        return decision

    def mutate(self, obj, **request):
        return self.call(Phase.MUTATE, obj, **request)

    def validate(self, obj, **request):
        return self.call(Phase.VALIDATE, stored(obj), **request)

    def send(self, *objects, other_webhook=None, **request):
        for obj in objects:
            decision = self.mutate(obj, **request)
            if decision.allowed and other_webhook:
                decision = self.mutate(other_webhook(decision.object), **request)
            if decision.allowed:
                self.validate(decision.object, **request)
        return self

    def calls(self):
        for decision in sorted(self.decisions, key=lambda decision: decision.id):
            line = decision_line(decision, self._redactor.redact(decision, self.release))
            _, _, detail, *bodies = pieces_of(line.strip())
            yield Call(
                decision.id,
                decision.review.phase,
                decision.release,
                decision.allowed,
                short_record(detail, [json.loads(body) for body in bodies]),
            )

    def replay(self, *draft, current=None, **options):
        """`draft` and `current` are whole releases. The current one is by default the one that recorded."""
        now = self.release if current is None else release(*current, number=2)
        comparison = Comparison(
            now, release(*draft, number=3), masks=config.masks, recorded=lambda _: self.release, **options
        )
        tally = Tally()
        for request in pair(self.calls()):
            tally.count(request, comparison.change(request))
        return tally.summary()


def counts(summary):
    """Those that are not zero."""
    return {key: value for key, value in summary.items() if type(value) is int and value and key != "release"}
