"""The kinds of no policy family: Gatehouse's own, and the objects that plugins collect."""

from pathlib import Path

from admission.documents.kinds import GROUP, Role
from admission.policies.family import Crd, Family, Kind


def _own(name: str, role: Role, compiler: str, crd: Crd) -> Kind:
    return Kind(GROUP, name, role, ("v1",), f"admission.releases.{compiler}", crd=crd)


OWN = Family(
    (
        _own("Chain", Role.CHAIN, "chains:compile_chain", Crd(defaults={"priority": 0})),
        _own("PolicySettings", Role.SETTINGS, "chains:compile_settings", Crd(plural="policysettings")),
        _own("Exception", Role.EXCEPTION, "exceptions:compile_exception", Crd()),
        _own("Exclusions", Role.EXCEPTION, "exclusions:compile_exclusions", Crd(plural="exclusions")),
    ),
    groups=(GROUP,),
    starters=Path(__file__).with_name("starters.yaml"),
)

_COMPILER = "admission.releases.plugin_objects:compile_object"

PLUGIN_OBJECTS = Family(
    # Some have no `spec`.
    Kind(group, name, Role.COMPANION, (version,), _COMPILER, namespaced, checks_top_level=True)
    for group, version, name, namespaced in (
        ("security.openshift.io", "v1", "SecurityContextConstraints", False),
        ("quota.openshift.io", "v1", "ClusterResourceQuota", False),
        ("authorization.openshift.io", "v1", "RoleBindingRestriction", True),
        # OpenShift 3 also served those three with no group.
        ("", "v1", "SecurityContextConstraints", False),
        ("", "v1", "ClusterResourceQuota", False),
        ("", "v1", "RoleBindingRestriction", True),
        ("policy", "v1beta1", "PodSecurityPolicy", False),
        ("extensions", "v1beta1", "PodSecurityPolicy", False),
        ("settings.k8s.io", "v1alpha1", "PodPreset", True),
    )
)
