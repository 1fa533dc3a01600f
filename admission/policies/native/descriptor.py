"""Kubernetes' own policy kinds, as the rest of Gatehouse sees them.

They have no CRD, and are not read from the cluster: the apiserver runs those itself.
"""

from pathlib import Path

from admission.documents.kinds import Role
from admission.policies.family import Family, Kind

GROUP = "admissionregistration.k8s.io"


def _kind(name: str, role: Role, compiler: str, *, counts_unmatched: bool = True) -> Kind:
    versions, compiler = ("v1", "v1beta1", "v1alpha1"), f"admission.policies.native.{compiler}"
    return Kind(GROUP, name, role, versions, compiler, counts_unmatched=counts_unmatched)


FAMILY = Family(
    (
        # Kyverno's command line counts no skip for it, and people's tests expect the same.
        _kind("ValidatingAdmissionPolicy", Role.POLICY, "validating:compile_policy", counts_unmatched=False),
        _kind("ValidatingAdmissionPolicyBinding", Role.COMPANION, "binding:compile_binding"),
        _kind("MutatingAdmissionPolicy", Role.POLICY, "mutating:compile_policy"),
        _kind("MutatingAdmissionPolicyBinding", Role.COMPANION, "binding:compile_binding"),
    ),
    shared_group=GROUP,
    starters=Path(__file__).with_name("starters.yaml"),
)
