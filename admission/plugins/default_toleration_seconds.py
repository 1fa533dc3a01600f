"""Lets a Pod stay for a while on a node that is not ready or unreachable, unless it has its own toleration.

Upstream takes the two times from apiserver flags. While the apiserver's own plugin is on, every Pod has both
tolerations before Gatehouse is called, and this step changes nothing.
"""

from collections.abc import Iterator

from pydantic import Field

from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import POD_WRITES, maps_at, with_tolerations


class Config(Spec):
    default_not_ready_toleration_seconds: int = Field(
        300, ge=0, lt=2**63, strict=True, description="For the taint `node.kubernetes.io/not-ready`."
    )
    default_unreachable_toleration_seconds: int = Field(
        300, ge=0, lt=2**63, strict=True, description="For the taint `node.kubernetes.io/unreachable`."
    )


def tolerate(review: Review, config: Config, door: Door) -> Iterator[Changed]:
    tolerated = {
        toleration.get("key") or ""
        for _, toleration in maps_at(review.object, "spec", "tolerations")
        if toleration.get("effect") in ("NoExecute", "", None)
    }
    seconds = {
        "node.kubernetes.io/not-ready": config.default_not_ready_toleration_seconds,
        "node.kubernetes.io/unreachable": config.default_unreachable_toleration_seconds,
    }
    added = [
        {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds[taint]}
        for taint in seconds
        if tolerated.isdisjoint((taint, ""))
    ]
    if added:
        yield Changed(with_tolerations(review.subject, added))


PLUGIN = Plugin(
    name="DefaultTolerationSeconds",
    summary="Sets how long Pods stay on a node that has failed.",
    config=Config,
    targets=lambda _: [POD_WRITES],
    paths=lambda _: writing(in_objects("spec.tolerations")),
    mutate=tolerate,
)
