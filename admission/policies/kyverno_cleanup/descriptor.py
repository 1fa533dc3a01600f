"""Kyverno's kinds that delete, as the rest of Gatehouse sees them."""

from dataclasses import replace
from pathlib import Path

from admission.documents.kinds import Role
from admission.policies.family import Crd, Family, Kind, StatusShape
from admission.policies.kyverno.descriptor import CEL_GROUP, GROUP
from admission.policies.kyverno.predecessor import KYVERNO
from admission.values import Json, JsonObject, dig_list

_HERE = "admission.policies.kyverno_cleanup"
_CRD = Crd(
    categories=("kyverno",), columns=({"name": "Schedule", "type": "string", "jsonPath": ".spec.schedule"},)
)


def _holding(conditions: list[Json]) -> JsonObject:
    """Kyverno's CRDs keep only `conditionStatus`; `kubectl wait` reads only `conditions`."""
    listed, ready = {"conditions": conditions}, conditions[0]
    summary = {"ready": ready["status"] == "True", "message": ready["message"]}
    return listed | {"conditionStatus": listed | summary}


def _cleanup(name: str, short_name: str, *, namespaced: bool) -> Kind:
    compiler, crd = f"{_HERE}.cleanup_policy:compile_policy", replace(_CRD, short_name=short_name)
    return Kind(GROUP, name, Role.POLICY, ("v2", "v2beta1", "v2alpha1"), compiler, namespaced, crd)


def _deleting(name: str, short_name: str, *older: str, namespaced: bool) -> Kind:
    status = StatusShape(lambda status: dig_list(status, "conditionStatus", "conditions"), _holding)
    crd = replace(_CRD, short_name=short_name, storage_version="v1beta1", status=status)
    compiler = f"{_HERE}.deleting_policy:compile_policy"
    return Kind(CEL_GROUP, name, Role.POLICY, ("v1", "v1beta1", *older), compiler, namespaced, crd)


FAMILY = Family(
    (
        _cleanup("ClusterCleanupPolicy", "ccleanpol", namespaced=False),
        _cleanup("CleanupPolicy", "cleanpol", namespaced=True),
        _deleting("DeletingPolicy", "dpol", "v1alpha1", namespaced=False),
        _deleting("NamespacedDeletingPolicy", "ndpol", namespaced=True),
    ),
    predecessor=KYVERNO,
    starters=Path(__file__).with_name("starters.yaml"),
    expiry=f"{_HERE}.ttl_label:expiry_step",
)
