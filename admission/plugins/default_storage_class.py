"""Gives a new PersistentVolumeClaim the default storage class, unless it names a class or `""`.

A default class has the annotation `storageclass.kubernetes.io/is-default-class: "true"`, or its beta form. Of
several, the newest wins, and then the first by name.

Unlike upstream, which answers 403, a failure to list the classes follows the step's failure policy.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import STORAGE_CLASS, writing
from admission.plugins.kit.pods import CREATE
from admission.plugins.kit.storage import STORAGE_API, class_of
from admission.targets import Target
from admission.values import dig, dig_map, with_value

_MARKS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


def set_class(review: Review, config: NoConfig, door: Door) -> Iterator[Changed]:
    if class_of(review.object) is not None:
        return
    classes = (dig_map(one, "metadata") for one in door.ask(ListObjects(STORAGE_API, "storageclasses")) or ())
    created = {
        metadata["name"]: metadata.get("creationTimestamp") or ""
        for metadata in classes
        if any(dig(metadata, "annotations", mark) == "true" for mark in _MARKS)
    }
    if created:
        newest = max(sorted(created), key=created.__getitem__)
        yield Changed(with_value(review.object, ("spec", "storageClassName"), newest))


PLUGIN = Plugin(
    name="DefaultStorageClass",
    summary="Gives claims the default storage class.",
    config=NoConfig,
    targets=lambda _: [Target(group="", resource="persistentvolumeclaims", operations=CREATE)],
    paths=lambda _: STORAGE_CLASS | writing(in_objects("spec.storageClassName")),
    reads=lambda _: [Read(STORAGE_API, "storageclasses", verb="list", cached=True)],
    mutate=set_class,
)
