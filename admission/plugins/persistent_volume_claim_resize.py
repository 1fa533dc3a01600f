"""Lets a PersistentVolumeClaim grow only if it is bound and its class has `allowVolumeExpansion: true`.

Unlike upstream, which answers 403, a failure to read the class follows the step's failure policy.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.kube.quantity import Quantity
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import STORAGE_CLASS
from admission.plugins.kit.pods import UPDATE
from admission.plugins.kit.resources import ZERO, amounts
from admission.plugins.kit.storage import STORAGE_API, class_of
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    if _size(review.object) > _size(review.old_object) and (obstacle := _obstacle(review, door)):
        yield Violation(
            f"the claim cannot grow, as {obstacle}",
            "spec.resources.requests.storage",
            f"keep it at {_size(review.old_object)}",
        )


def _size(claim: JsonObject | None) -> Quantity:
    return amounts(dig_map(claim, "spec", "resources", "requests")).get("storage", ZERO)


def _obstacle(review: Review, door: Door) -> str | None:
    if dig(review.old_object, "status", "phase") != "Bound":
        return "it is not bound yet"
    if not (name := class_of(review.old_object)):
        return "it has no storage class"
    if name != class_of(review.object):
        return "its storage class changes too"
    if (storage_class := door.ask(Get(STORAGE_API, "storageclasses", "", name))) is None:
        return f"its storage class {name!r} does not exist"
    if storage_class.get("allowVolumeExpansion") is not True:
        return f"its storage class {name!r} does not set allowVolumeExpansion"
    return None


PLUGIN = Plugin(
    name="PersistentVolumeClaimResize",
    summary="Lets a claim grow only if its storage class allows it.",
    config=NoConfig,
    targets=lambda _: [Target(group="", resource="persistentvolumeclaims", operations=UPDATE)],
    paths=lambda _: STORAGE_CLASS | in_objects("spec.resources.requests", "status.phase"),
    reads=lambda _: [Read(STORAGE_API, "storageclasses", cached=True)],
    validate=check,
)
