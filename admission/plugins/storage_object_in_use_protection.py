"""Adds the finalizer that keeps a new claim, volume or VolumeAttributesClass from going while it is in use.

It refuses no deletion: kube-controller-manager removes the finalizer once the object is unused. The rules are
upstream's.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import CREATE
from admission.targets import Target
from admission.values import dig_list, with_value

_FINALIZERS = {
    ("", "persistentvolumeclaims"): "kubernetes.io/pvc-protection",
    ("", "persistentvolumes"): "kubernetes.io/pv-protection",
    ("storage.k8s.io", "volumeattributesclasses"): "kubernetes.io/vac-protection",
}


def protect(review: Review, config: NoConfig, door: Door) -> Iterator[Changed]:
    finalizer = _FINALIZERS[review.route.group, review.route.resource]
    present = dig_list(review.object, "metadata", "finalizers")
    if finalizer not in present:
        yield Changed(with_value(review.object, ("metadata", "finalizers"), [*present, finalizer]))


PLUGIN = Plugin(
    name="StorageObjectInUseProtection",
    summary="Keeps claims and volumes from being removed while in use.",
    config=NoConfig,
    targets=lambda _: [Target(group=group, resource=name, operations=CREATE) for group, name in _FINALIZERS],
    paths=lambda _: writing(in_objects("metadata.finalizers")),
    mutate=protect,
)
