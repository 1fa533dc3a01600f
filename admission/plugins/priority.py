"""Writes a Pod's `priority` and `preemptionPolicy` from its PriorityClass, and allows one default class.

A Pod that names no class gets the `globalDefault` one (the lowest, if there are several), or else priority 0.
A missing class is refused, and so is a value that differs from the class's. An update keeps the old values.

The rules are upstream's. While the apiserver's own plugin is on, both fields are set before Gatehouse is
called, so a step that changes `priorityClassName` must remove them and come before this one.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import Get, ListObjects, Read
from admission.kube.read_paths import in_objects
from admission.kube.review import Phase, Review
from admission.plugin import Changed, Plugin, Yielded
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import writing
from admission.plugins.kit.pods import POD_WRITES
from admission.rule import Violation
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map

_CLASSES = ("scheduling.k8s.io/v1", "priorityclasses")
_COMPUTED = ("priority", "preemptionPolicy")


def set_priority(review: Review, config: NoConfig, door: Door) -> Iterator[Yielded]:
    spec = dig_map(review.object, "spec")
    if review.operation == "UPDATE":
        old = dig_map(review.old_object, "spec")
        kept = {key: old[key] for key in _COMPUTED if key in old and spec.get(key) is None}
        yield Changed(review.subject | {"spec": spec | kept})
        return
    name = spec.get("priorityClassName")
    found = door.ask(Get(*_CLASSES, "", name)) if name else _default_class(door)
    if name and found is None:
        cause = f"there is no PriorityClass {name!r}"
        yield Violation(cause, "spec.priorityClassName", "create it, or name another")
        return
    fields = _fields_from(found or {})
    for key in _COMPUTED:
        if spec.get(key) not in (None, fields[key]):
            yield Violation(f"the pod's priority class makes this {fields[key]}", f"spec.{key}", "remove it")
    yield Changed(review.subject | {"spec": spec | fields})


def check_class(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    if dig(review.object, "globalDefault") is True and (default := _default_class(door)):
        name = dig(default, "metadata", "name")
        if review.operation == "CREATE" or name != review.name:
            cause = f"the PriorityClass {name!r} is the default already"
            yield Violation(cause, "globalDefault", "unset it there first")


def _default_class(door: Door) -> JsonObject | None:
    defaults = [one for one in door.ask(ListObjects(*_CLASSES)) or () if one.get("globalDefault") is True]
    return min(defaults, key=lambda one: (one.get("value") or 0, dig(one, "metadata", "name")), default=None)


def _fields_from(priority_class: JsonObject) -> JsonObject:
    name = dig(priority_class, "metadata", "name")
    return {
        **({"priorityClassName": name} if name else {}),
        "priority": priority_class.get("value") or 0,
        "preemptionPolicy": priority_class.get("preemptionPolicy") or "PreemptLowerPriority",
    }


def _ignores(review: Review, config: NoConfig) -> str | None:
    if (review.route.resource == "pods") != (review.phase is Phase.MUTATE):
        return "pods are only mutated, and priority classes only validated"
    return None


_FIELDS = in_objects("spec.priorityClassName", "spec.priority", "spec.preemptionPolicy")

PLUGIN = Plugin(
    name="Priority",
    summary="Gives Pods the priority of their class.",
    config=NoConfig,
    targets=lambda _: [POD_WRITES, Target(group="scheduling.k8s.io", resource="priorityclasses")],
    paths=lambda _: in_objects("globalDefault") | _FIELDS | writing(_FIELDS),
    ignores=_ignores,
    reads=lambda _: [Read(*_CLASSES, verb=verb, cached=True) for verb in ("get", "list")],
    mutate=set_priority,
    validate=check_class,
    background=False,  # the default class would be refused as a second one
)
