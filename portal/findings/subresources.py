"""What a write through a subresource, such as `scale`, shows about the object."""

from collections.abc import Iterator

from admission.base.wildcard import has_wildcard
from admission.engine.release import Release
from admission.kube import kinds
from portal.clusters.models import Cluster
from portal.findings.checked_rules import key_of
from portal.findings.object_results import Reference, Sighting, recorded_verdicts
from portal.log.ids import time_of
from portal.log.partial_records import Skimmed


def parent_sightings(cluster: Cluster, decision: Skimmed, release: Release) -> Iterator[Sighting]:
    """Only of the rules that judged the object. Those for the subresource itself are about the request."""
    review, recorded = decision.review, recorded_verdicts(decision)
    rules = {
        key: planned.rule
        for planned in release.plan(review.phase, review.route)
        if planned.watches and (key := key_of(planned.step, planned.rule)) in recorded
    }
    about = Reference.of(review)
    if about.kind == "Scale":
        # The request does not give a custom resource's kind, but a rule that judged it may.
        named = {target.kind for rule in rules.values() for target in rule.targets}
        named = {kind for kind in named if not has_wildcard(kind)}
        guessed = {kind for kind in named if kinds.guess_plural(kind) == about.resource} or named
        if len(guessed) != 1:
            return
        about = about._replace(kind=guessed.pop())
    if rules:
        verdicts = {key: recorded[key] for key in rules}
        yield Sighting(cluster.pk, about, time_of(decision.id), decision.release, verdicts, decision.id)
