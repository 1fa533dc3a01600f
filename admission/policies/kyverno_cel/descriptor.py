"""Kyverno's CEL kinds, as the rest of Gatehouse sees them."""

from pathlib import Path

from admission.documents.kinds import Role
from admission.policies.family import Crd, Family, Kind, StatusShape
from admission.policies.kyverno.descriptor import CEL_GROUP
from admission.policies.kyverno.predecessor import KYVERNO
from admission.values import Json, JsonObject, dig_list

_POLICIES = (  # each has a namespaced twin
    ("ValidatingPolicy", "validating", "vpol"),
    ("MutatingPolicy", "mutating", "mpol"),
    ("GeneratingPolicy", "generating", "gpol"),
    ("ImageValidatingPolicy", "image_validating", "ivpol"),
)


def _status(conditions: list[Json]) -> JsonObject:
    """Kyverno's CRDs keep only `conditionStatus`; `kubectl wait` reads only `conditions`."""
    listed, ready = {"conditions": conditions}, conditions[0]
    summary = {"ready": ready["status"] == "True", "message": ready["message"]}
    return {**listed, "conditionStatus": {**listed, **summary}}


_STATUS = StatusShape(lambda status: dig_list(status, "conditionStatus", "conditions"), _status)


def _kind(name: str, role: Role, compiler: str, short_name: str = "", *, namespaced: bool) -> Kind:
    # Both as in Kyverno's CRDs, so that its own can later be applied over ours.
    crd = Crd(short_name, storage_version="v1beta1", status=_STATUS)
    versions = ("v1", "v1beta1", "v1alpha1")
    return Kind(
        CEL_GROUP, name, role, versions, f"admission.policies.kyverno_cel.{compiler}", namespaced, crd
    )


FAMILY = Family(
    (
        *(
            _kind(prefix + name, Role.POLICY, f"{module}:compile_policy", n + short, namespaced=bool(prefix))
            for name, module, short in _POLICIES
            for prefix, n in (("", ""), ("Namespaced", "n"))
        ),
        _kind("PolicyException", Role.EXCEPTION, "exception:compile_exception", namespaced=True),
    ),
    groups=(CEL_GROUP,),
    not_run=("DeletingPolicy",),
    predecessor=KYVERNO,
    starters=Path(__file__).with_name("starters.yaml"),
)
