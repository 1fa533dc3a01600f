"""Labels a new PersistentVolume with its zone and region, and keeps its pods there by node affinity.

The first rule that matches sets `topology.kubernetes.io/zone` and `/region`, over the user's values.
Several zones are joined by `__`. With no rule, or for a volume that has both labels and the annotation
`pv.kubernetes.io/provisioned-by`, the volume's own labels count. Each label becomes an `In` requirement in
every term of `spec.nodeAffinity.required`, unless a term uses one of those labels already.

Differences from upstream:

- No cloud is asked, so it cannot tell whether the disk exists. A cloud disk with neither a rule nor labels
  is admitted with a warning.
- Any kind of volume is covered, CSI included.
- The old `failure-domain.beta.kubernetes.io` labels are read, but only the current ones are written.
"""

from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import Field, model_validator

from admission.base.wildcard import wildcard_match
from admission.cluster.door import Door
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.selectors import labels_of
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.labels import is_label_value
from admission.plugins.kit.paths import STORAGE_CLASS, annotations, labels, writing
from admission.plugins.kit.pods import CREATE
from admission.plugins.kit.storage import class_of
from admission.targets import Target
from admission.values import JsonObject, dig, dig_list, dig_map, with_value

ZONE, REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_OLD_KEYS = {
    ZONE: "failure-domain.beta.kubernetes.io/zone",
    REGION: "failure-domain.beta.kubernetes.io/region",
}
_CLOUD_DISKS = {
    "awsElasticBlockStore": "volumeID",
    "azureDisk": "diskURI",
    "cinder": "volumeID",
    "gcePersistentDisk": "pdName",
    "vsphereVolume": "volumePath",
}
_TERMS = ("spec", "nodeAffinity", "required", "nodeSelectorTerms")


class Placement(Spec):
    storage_class: str = Field("", description="The volume's class. Empty for any.")
    csi_driver: str = Field("", description="The volume's CSI driver. Empty for any.")
    volume_id: str = Field(
        "*", alias="volumeID", description="A pattern, with `*` and `?`, for the disk's ID or CSI handle."
    )
    zone: str = Field("", description="The zone, or several joined by `__`.")
    region: str = Field("", description="The region.")

    @model_validator(mode="after")
    def _gives_labels(self) -> Self:
        if not self.labels:
            raise ValueError("this rule sets nothing; give a zone, a region or both")
        for value in self.labels.values():
            if not is_label_value(value):
                raise ValueError(f"{value[:80]!r} cannot be a label; use up to 63 letters, digits and -_.")
        return self

    @property
    def labels(self) -> dict[str, str]:
        return {key: value for key, value in ((ZONE, self.zone), (REGION, self.region)) if value}

    def matches(self, volume: JsonObject) -> bool:
        return (
            self.storage_class in ("", class_of(volume))
            and self.csi_driver in ("", dig(volume, "spec", "csi", "driver"))
            and wildcard_match(self.volume_id, _disk_id(volume))
        )


class Config(Spec):
    rules: tuple[Placement, ...] = Field((), description="The first whose every condition holds is used.")


def place(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    volume = review.subject
    is_provisioned = "pv.kubernetes.io/provisioned-by" in dig_map(volume, "metadata", "annotations")
    is_trusted = is_provisioned and _topology(volume).keys() == {ZONE, REGION}
    if not is_trusted and (rule := next((one for one in config.rules if one.matches(volume)), None)):
        volume = with_value(volume, ("metadata", "labels"), labels_of(volume) | rule.labels)
    if topology := _topology(volume):
        yield Changed(volume if _requires(volume, topology) else _with_affinity(volume, topology))
    elif _CLOUD_DISKS.keys() & dig_map(volume, "spec") and not _requires(volume, _OLD_KEYS):
        yield Advice(f"the disk's zone is not known; label it with {ZONE}, or add to the config's `rules`")


def _disk_id(volume: JsonObject) -> str:
    fields = (*_CLOUD_DISKS.items(), ("csi", "volumeHandle"))
    return next((str(found) for keys in fields if (found := dig(volume, "spec", *keys))), "")


def _topology(volume: JsonObject) -> dict[str, str]:
    labels = labels_of(volume)
    return {
        key: str(value) for key, old in _OLD_KEYS.items() if (value := labels.get(key) or labels.get(old))
    }


def _requires(volume: JsonObject, labels: Iterable[str]) -> bool:
    """Whether the volume's affinity uses one of these labels, under either of its names."""
    keys = [key for label in labels for key in (label, _OLD_KEYS[label])]
    return any(
        dig(requirement, "key") in keys
        for term in dig_list(volume, *_TERMS)
        for requirement in dig_list(term, "matchExpressions")
    )


def _with_affinity(volume: JsonObject, topology: dict[str, str]) -> JsonObject:
    added = [{"key": key, "operator": "In", "values": value.split("__")} for key, value in topology.items()]
    terms = [
        dig_map(term) | {"matchExpressions": [*dig_list(term, "matchExpressions"), *added]}
        for term in dig_list(volume, *_TERMS) or [{}]
    ]
    changed: JsonObject = with_value(volume, _TERMS, terms)
    return changed


def _placeholder(review: Review, config: Config) -> str | None:
    return "it has no disk yet" if _disk_id(review.subject) == "placeholder-for-provisioning" else None


_SET = in_objects("spec.nodeAffinity") | labels(*_OLD_KEYS, *_OLD_KEYS.values())
_PATHS = (
    STORAGE_CLASS
    | annotations("pv.kubernetes.io/provisioned-by")
    | in_objects("spec.csi.driver", "spec.csi.volumeHandle", *(f"spec.{disk}" for disk in _CLOUD_DISKS))
    | _SET
    | writing(_SET)
)

PLUGIN = Plugin(
    name="PersistentVolumeLabel",
    summary="Gives new PersistentVolumes zone labels and node affinity.",
    config=Config,
    targets=lambda _: [Target(group="", resource="persistentvolumes", operations=CREATE)],
    paths=lambda _: _PATHS,
    ignores=_placeholder,
    mutate=place,
    background=False,
)
