"""Gives a new Pod its namespace's default tolerations, and refuses those outside its whitelist.

The Namespace's annotations `scheduler.alpha.kubernetes.io/defaultTolerations` and
`scheduler.alpha.kubernetes.io/tolerationsWhitelist`, each a JSON array, replace the config's lists. A Pod
that is not BestEffort also gets a toleration of `node.kubernetes.io/memory-pressure`. When any is added, one
that another covers is dropped.

A whitelist applies to added tolerations too, so list `node.kubernetes.io/memory-pressure`,
`node.kubernetes.io/not-ready` and `node.kubernetes.io/unreachable` in it.

Differences from upstream:

- A refusal is 403, not 500.
- An update only adds tolerations, as dropping one would make it invalid.
- A misspelt field or invalid toleration in an annotation is the step's error, as bad JSON is. Upstream
  ignores the field, which can widen a whitelist.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal, Self

import orjson
from pydantic import Field, model_validator

from admission.base.errors import Invalid
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.documents.schema import Spec, parse
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.labels import is_label_value, is_qualified_name
from admission.plugins.kit.lookups import namespace_setting
from admission.plugins.kit.paths import RESOURCES, writing
from admission.plugins.kit.pods import POD_WRITES, maps_at, with_tolerations
from admission.plugins.kit.resources import is_best_effort
from admission.rule import Violation
from admission.values import JsonObject, format_path, with_value

DEFAULTS = "scheduler.alpha.kubernetes.io/defaultTolerations"
WHITELIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"

_PATH = ("spec", "tolerations")
_MEMORY_PRESSURE = {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists", "effect": "NoSchedule"}


class Toleration(Spec):
    key: str = Field("", description="The taint's key. Empty, with `Exists`, means every key.")
    operator: Literal["", "Equal", "Exists"] = Field("", description="Empty means `Equal`.")
    value: str = Field("", description="The taint's value, for `Equal`.")
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = Field(
        "", description="Empty means every effect."
    )
    toleration_seconds: int | None = Field(None, description="For `NoExecute`: how long the Pod may stay.")

    @model_validator(mode="after")
    def _is_valid(self) -> Self:
        if not (is_qualified_name(self.key) if self.key else self.operator == "Exists"):
            raise ValueError("the key is not a label's key; give one, or none with the operator Exists")
        if self.operator == "Exists" and self.value:
            raise ValueError("the operator Exists takes no value; remove it")
        if not is_label_value(self.value):
            raise ValueError("the value is not a label's value; use up to 63 letters, digits and -_.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs the effect NoExecute; set that, or remove it")
        return self

    @cached_property
    def as_json(self) -> JsonObject:
        return self.model_dump(by_alias=True, exclude_defaults=True)


class Config(Spec):
    api_version: Literal["podtolerationrestriction.admission.k8s.io/v1alpha1"] | None = Field(
        None, description="Accepted so that the apiserver's file can be pasted in."
    )
    kind: Literal["Configuration"] | None = Field(None, description="As for `apiVersion`.")
    default: tuple[Toleration, ...] = Field((), description="Added to new Pods.")
    whitelist: tuple[Toleration, ...] = Field(
        (), description="If there are any, each of a Pod's tolerations must be covered by one."
    )


def add_defaults(review: Review, config: Config, door: Door) -> Iterator[Changed]:
    pod, creating = review.subject, review.operation == "CREATE"
    own = [toleration for _, toleration in maps_at(pod, *_PATH)]
    extra = _listed(review, door, DEFAULTS, config.default) if creating else []
    if not is_best_effort(pod):
        extra.append(_MEMORY_PRESSURE)
    if extra and creating:
        yield Changed(with_value(pod, _PATH, _without_covered([*own, *extra], door)))
    elif extra and not any(_covers(toleration, _MEMORY_PRESSURE) for toleration in own):
        yield Changed(with_tolerations(pod, extra))


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    whitelist = _listed(review, door, WHITELIST, config.whitelist)
    for path, toleration in maps_at(review.object, *_PATH) if whitelist else ():
        door.deadline.check()
        if not any(_covers(entry, toleration) for entry in whitelist):
            taint = repr(toleration["key"]) if toleration.get("key") else "every taint"
            yield Violation(
                f"this toleration of {taint} is outside the whitelist for the namespace {review.namespace!r}",
                format_path(path),
                "remove it, or ask an administrator to list it",
            )


def _listed(review: Review, door: Door, key: str, configured: tuple[Toleration, ...]) -> list[JsonObject]:
    annotated = namespace_setting(review, door, key, _read_annotation)
    return [toleration.as_json for toleration in (configured if annotated is None else annotated)]


@lru_cache(maxsize=256)
def _read_annotation(text: str) -> tuple[Toleration, ...] | None:
    try:
        items = orjson.loads(text or "[]")
        if not isinstance(items, list | None):
            raise ValueError("it is not a JSON array; put the tolerations in [ ]")
        return None if items is None else tuple(parse(Toleration, item, i) for i, item in enumerate(items))
    except orjson.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error}); write an array of tolerations") from None
    except Invalid as invalid:
        raise ValueError(str(invalid.errors[0])) from None


def _without_covered(tolerations: list[JsonObject], door: Door) -> list[JsonObject]:
    """Of two that cover each other, the first stays if they are the same, and otherwise the last."""
    kept: list[JsonObject] = []
    for index, toleration in enumerate(tolerations):
        door.deadline.check()
        later = (other for other in tolerations[index + 1 :] if _fields(other) != _fields(toleration))
        if not any(_covers(other, toleration) for other in (*kept, *later)):
            kept.append(toleration)
    return kept


def _fields(toleration: JsonObject) -> JsonObject:
    return {key: value for key, value in toleration.items() if value not in ("", None)}


def _covers(wide: JsonObject, narrow: JsonObject) -> bool:
    """Whether `wide` tolerates all that `narrow` does, as far as Kubernetes can tell."""
    wide, narrow = _fields(wide), _fields(narrow)
    if wide == narrow:
        return True
    exists = wide.get("operator") == "Exists"
    seconds = wide.get("tolerationSeconds") if wide.get("effect") == "NoExecute" else None
    return (
        (wide.get("key") == narrow.get("key") or (exists and "key" not in wide))
        and wide.get("effect") in (None, narrow.get("effect"))
        and (seconds is None or narrow.get("tolerationSeconds", seconds + 1) <= seconds)
        and (exists or (narrow.get("operator") == "Equal" and wide.get("value") == narrow.get("value")))
    )


PLUGIN = Plugin(
    name="PodTolerationRestriction",
    summary="Gives Pods their namespace's tolerations, and refuses others.",
    config=Config,
    targets=lambda _: [POD_WRITES],
    paths=lambda _: RESOURCES | in_objects("spec.tolerations") | writing(in_objects("spec.tolerations")),
    reads=lambda _: [NAMESPACES],
    mutate=add_defaults,
    validate=check,
)
