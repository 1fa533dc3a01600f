"""Sets `cluster-autoscaler.kubernetes.io/safe-to-evict: "true"` on a Pod that lacks the key.

Without it, a pod with local storage keeps the cluster autoscaler from removing its node. An existing
value stays.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.namespaces import IgnoringConfig, ignored_namespace
from admission.plugins.kit.paths import annotations, writing
from admission.targets import Target
from admission.values import dig_map, with_value

KEY = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def annotate(review: Review, config: IgnoringConfig, door: Door) -> Iterator[Changed]:
    if KEY not in dig_map(review.object, "metadata", "annotations"):
        yield Changed(with_value(review.object, ("metadata", "annotations", KEY), "true"))


PLUGIN = Plugin(
    name="AddAutoscalerAnnotation",
    summary="Marks Pods as safe for the cluster autoscaler to evict.",
    config=IgnoringConfig,
    targets=lambda _: [Target(group="", resource="pods")],
    paths=lambda _: writing(annotations(KEY)),
    ignores=ignored_namespace,
    mutate=annotate,
)
