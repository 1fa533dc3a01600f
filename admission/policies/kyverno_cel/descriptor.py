"""Kyverno's CEL kinds, as the rest of Gatehouse sees them."""

from pathlib import Path

from admission.documents.kinds import Role
from admission.policies.family import Crd, Family, Kind
from admission.policies.kyverno.descriptor import CEL_GROUP
from admission.policies.kyverno.predecessor import KYVERNO
from admission.policies.kyverno_cel.status import STATUS, WITH_AUTOGEN

_POLICIES = (  # each has a namespaced twin
    ("ValidatingPolicy", "validating", "vpol"),
    ("MutatingPolicy", "mutating", "mpol"),
    ("GeneratingPolicy", "generating", "gpol"),
    ("ImageValidatingPolicy", "image_validating", "ivpol"),
)


def _kind(name: str, role: Role, compiler: str, short_name: str = "", *, namespaced: bool) -> Kind:
    status = WITH_AUTOGEN if role is Role.POLICY and "Generating" not in name else STATUS
    # Both as in Kyverno's CRDs, so that its own can later be applied over ours.
    crd = Crd(short_name, storage_version="v1beta1", status=status, categories=("kyverno",))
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
    predecessor=KYVERNO,
    starters=Path(__file__).with_name("starters.yaml"),
)
