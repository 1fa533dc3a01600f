"""The object that a recorded write through a subresource was judged as."""

from collections.abc import Collection

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.door import Door
from admission.cluster.recorded import RecordedCluster
from admission.engine.release import Release
from admission.engine.subresources.table import subresource_of
from admission.engine.subresources.updates import Write
from admission.kube.review import Review
from admission.values import JsonObject


def as_judged(review: Review, facts: JsonObject, release: Release, steps: Collection[str]) -> Review:
    """The update of the object, if one of these steps sees the request as that. Otherwise the request."""
    subresource, plan = subresource_of(review.route), release.plan(review.phase, review.route)
    if not subresource or not any(planned.watches and planned.step.name in steps for planned in plan):
        return review
    try:
        return Write(review, subresource, Door(RecordedCluster(facts))).parent()
    except (EvaluationError, LookupFailed):
        return review  # the object could not be read at the time either
