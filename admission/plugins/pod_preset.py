"""Adds environment variables, volumes and mounts to the new pods that a PodPreset selects.

Volumes go to the pod, and the rest to every container and init container, after their own. An item that
is there already is skipped. A different item with the same name or `mountPath` is a conflict, and **one
conflict cancels all presets**: the pod is admitted as it came. Mirror pods are left alone, as are pods
with the annotation `podpreset.admission.kubernetes.io/exclude: "true"`.

Differences from upstream, whose API is gone:

- PodPresets are imported as documents, or listed in the config. `sharedPresets` serve many namespaces.
- They apply in name order, and a conflict gives a warning.
- The annotation `podpreset.admission.kubernetes.io/podpreset-NAME` holds a hash of the preset's spec.
- `envFrom` gains no duplicates.
"""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

import orjson
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.documents.schema import Spec
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.kube.selectors import LabelSelector, labels_of
from admission.plugin import Advice, Changed, Plugin, Yielded
from admission.plugins.kit.api_defaults import essence
from admission.plugins.kit.labels import is_qualified_name
from admission.plugins.kit.originals import AS_WRITTEN, refuse_twins
from admission.plugins.kit.paths import MIRROR_MARK, annotations, in_declared_containers, writing
from admission.plugins.kit.pods import NEW_PODS, declared_containers, is_mirror
from admission.plugins.kit.volume_sources import source_name
from admission.values import JsonObject, Path, dig, dig_list, format_path, with_value

PREFIX = "podpreset.admission.kubernetes.io/"
_KEYS = {"env": ("name",), "envFrom": (), "volumeMounts": ("name", "mountPath"), "volumes": ("name",)}
"""For each list, the fields that two different items may not share."""


def _fits_annotation(name: str) -> str:
    if not is_qualified_name(f"podpreset-{name}"):
        raise ValueError("the name goes into an annotation's key; use up to 53 letters, digits and dashes")
    return name


Name = Annotated[str, AfterValidator(_fits_annotation), Field(description="Presets apply in name order.")]


class Variable(Spec):
    name: str = Field(min_length=1, description="As in a container.")
    value: str | None = Field(None, description="As in a container.")
    value_from: JsonObject | None = Field(None, description="As in a container.")


class VariableSource(Spec):
    prefix: str | None = Field(None, description="As in a container.")
    config_map_ref: JsonObject | None = Field(None, description="As in a container.")
    secret_ref: JsonObject | None = Field(None, description="As in a container.")


class Mount(Spec):
    name: str = Field(min_length=1, description="A volume of the preset or of the pod.")
    mount_path: str = Field(min_length=1, description="As in a container.")
    read_only: bool | None = Field(None, description="As in a container.")
    recursive_read_only: str | None = Field(None, description="As in a container.")
    sub_path: str | None = Field(None, description="As in a container.")
    sub_path_expr: str | None = Field(None, description="As in a container.")
    mount_propagation: str | None = Field(None, description="As in a container.")


class Volume(Spec):
    model_config = ConfigDict(extra="allow")
    name: str = Field(min_length=1, description="With one source beside it, as in a pod.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = self.model_extra or {}
        if len(sources) != 1 or type(next(iter(sources.values()))) is not dict:
            raise ValueError("a volume needs exactly one source; write it like `emptyDir: {}`")
        if (known := source_name(*sources)) not in sources:
            raise ValueError(f"a pod spells this source {known!r}")
        return self


class PresetSpec(Spec):
    selector: LabelSelector = Field(
        default_factory=LabelSelector.model_construct, description="The pods. Empty for all."
    )
    env: tuple[Variable, ...] = Field((), description="For every container.")
    env_from: tuple[VariableSource, ...] = Field((), description="For every container.")
    volume_mounts: tuple[Mount, ...] = Field((), description="For every container.")
    volumes: tuple[Volume, ...] = Field((), description="For the pod.")

    @cached_property
    def written(self) -> JsonObject:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(orjson.dumps(self.written, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


class Metadata(Spec):
    model_config = ConfigDict(extra="ignore")
    name: Name
    namespace: str = Field(min_length=1, description="The namespace whose pods it is for.")


class Preset(Spec):
    api_version: Literal["settings.k8s.io/v1alpha1"] | None = Field(None, description=AS_WRITTEN)
    kind: Literal["PodPreset"] | None = Field(None, description=AS_WRITTEN)
    metadata: Metadata = Field(description=AS_WRITTEN)
    spec: PresetSpec = Field(description=AS_WRITTEN)


class SharedPreset(Spec):
    name: Name
    namespace_selector: LabelSelector = Field(description="The namespaces that it is for; `{}` for all.")
    spec: PresetSpec = Field(description="As in a PodPreset.")


class Config(Spec):
    presets: tuple[Preset, ...] = Field((), description="PodPresets, beside those imported as documents.")
    shared_presets: tuple[SharedPreset, ...] = Field((), description="For many namespaces at once.")

    @model_validator(mode="after")
    def _no_twins(self) -> Self:
        refuse_twins("preset", (f"{one.metadata.namespace}/{one.metadata.name}" for one in self.presets))
        refuse_twins("preset", (one.name for one in self.shared_presets))
        return self


def apply_presets(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if not config.presets and not config.shared_presets:
        yield Advice("nothing is added, as there are no PodPresets; import some, or list them in `presets`")
    pod = review.subject
    for name, spec in sorted(_selecting(review, config, door), key=lambda pair: pair[0]):
        for path, present, field in _lists(pod):
            merged = list(present)
            for item in spec.written[field]:
                if essence(item) in map(essence, merged):
                    continue
                if key := _shared_key(item, merged, field):
                    place = format_path((*path, field))
                    yield Advice(f"no PodPreset is applied: in {place}, {name!r} conflicts on {item[key]!r}")
                    return
                merged.append(item)
            if len(merged) > len(present):
                pod = with_value(pod, (*path, field), merged)
        pod = with_value(pod, ("metadata", "annotations", f"{PREFIX}podpreset-{name}"), spec.digest)
    if pod is not review.subject:
        yield Changed(pod)


def _selecting(review: Review, config: Config, door: Door) -> list[tuple[str, PresetSpec]]:
    own = [(p.metadata.name, p.spec) for p in config.presets if p.metadata.namespace == review.namespace]
    shared = [
        (one.name, one.spec)
        for one in config.shared_presets
        if one.namespace_selector.matches(labels_of(door.namespace(review.namespace)))
    ]
    return [(name, spec) for name, spec in shared + own if spec.selector.matches(labels_of(review.subject))]


def _lists(pod: JsonObject) -> Iterator[tuple[Path, list[JsonObject], str]]:
    yield ("spec",), dig_list(pod, "spec", "volumes"), "volumes"
    for path, container in declared_containers(pod):
        for field in ("env", "envFrom", "volumeMounts"):
            yield path, dig_list(container, field), field


def _shared_key(item: JsonObject, others: list[JsonObject], field: str) -> str | None:
    return next((key for key in _KEYS[field] for other in others if dig(other, key) == item[key]), None)


def _excluded(review: Review, config: Config) -> str | None:
    if dig(review.subject, "metadata", "annotations", f"{PREFIX}exclude") == "true":
        return "the pod asks to be excluded"
    return "it is a mirror pod" if is_mirror(review.subject) else None


_LISTS = in_declared_containers("env", "envFrom", "volumeMounts") | in_objects("spec.volumes")
_PATHS = (
    MIRROR_MARK
    | in_objects("metadata.labels")
    | annotations(f"{PREFIX}exclude")
    | writing(_LISTS | annotations(f"{PREFIX}podpreset-*"))
)

PLUGIN = Plugin(
    name="PodPreset",
    summary="Adds variables, volumes and mounts to selected pods.",
    config=Config,
    targets=lambda _: [NEW_PODS],
    paths=lambda _: _PATHS,
    ignores=_excluded,
    reads=lambda config: [NAMESPACES] if config.shared_presets else [],
    mutate=apply_presets,
    collects=("PodPreset", "presets"),
    background=False,
)
