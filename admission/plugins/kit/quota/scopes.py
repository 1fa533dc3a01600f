"""Which pods and claims a quota's scopes select."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from admission.documents.schema import Spec
from admission.plugins.kit.pods import maps_at
from admission.plugins.kit.quota.usage import CLAIMS, PODS
from admission.plugins.kit.resources import is_best_effort
from admission.values import JsonObject, dig, dig_list

ScopeName = Literal[
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]


class ScopeTerm(Spec):
    scope_name: ScopeName = Field(description="The scope.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="The test, for a class.")
    values: tuple[str, ...] = Field((), description="Class names, for `In` and `NotIn`.")

    def selects(self, resource: str, obj: JsonObject) -> bool:
        if resource != (CLAIMS if self.scope_name == "VolumeAttributesClass" else PODS):
            return False
        if test := _TESTS.get(self.scope_name):
            return test(obj)
        classes = [dig(obj, *path) for path in _CLASS_FIELDS[self.scope_name]]
        return any(map(self._takes, list(filter(None, classes)) or [None]))

    def _takes(self, name: str | None) -> bool:
        if self.operator in ("In", "NotIn"):
            return (name in self.values) == (self.operator == "In")
        return (name is not None) == (self.operator == "Exists")


def terms_of(spec: JsonObject) -> list[ScopeTerm]:
    """Those of a ResourceQuota's spec."""
    plain = [{"scopeName": name, "operator": "Exists"} for name in dig_list(spec, "scopes")]
    return list(map(ScopeTerm.model_validate, (*plain, *dig_list(spec, "scopeSelector", "matchExpressions"))))


def is_terminating(pod: JsonObject | None) -> bool:
    return dig(pod, "spec", "activeDeadlineSeconds") is not None


def _crosses_namespaces(pod: JsonObject) -> bool:
    return any(
        term.get("namespaces") or term.get("namespaceSelector") is not None
        for kind in ("podAffinity", "podAntiAffinity")
        for strength in ("required", "preferred")
        for _, item in maps_at(
            pod, "spec", "affinity", kind, f"{strength}DuringSchedulingIgnoredDuringExecution"
        )
        for term in (item.get("podAffinityTerm") or item,)
    )


_TESTS: dict[str, Callable[[JsonObject], bool]] = {
    "Terminating": is_terminating,
    "NotTerminating": lambda pod: not is_terminating(pod),
    "BestEffort": is_best_effort,
    "NotBestEffort": lambda pod: not is_best_effort(pod),
    "CrossNamespacePodAffinity": _crosses_namespaces,
}
_CLASS_FIELDS: dict[str, list[tuple[str, ...]]] = {
    "PriorityClass": [("spec", "priorityClassName")],
    "VolumeAttributesClass": [
        ("spec", "volumeAttributesClassName"),
        ("status", "currentVolumeAttributesClassName"),
        ("status", "modifyVolumeStatus", "targetVolumeAttributesClassName"),
    ],
}
