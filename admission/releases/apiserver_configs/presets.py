"""OpenShift 3.9's three default chains."""

from admission.documents.kinds import API_VERSION
from admission.values import JsonObject

# In order. `+` is on by default; `o` marks OpenShift's own API server, and `k` the kube-apiserver.
_TABLE = """
-k  AlwaysAdmit
-k  NamespaceAutoProvision
-k  NamespaceExists
+k  NamespaceLifecycle
-k  EventRateLimit
-o  ProjectRequestLimit
+o  OriginNamespaceLifecycle
-o  openshift.io/RestrictSubjectBindings
+o  openshift.io/JenkinsBootstrapper
+o  openshift.io/BuildConfigSecretInjector
+o  BuildByStrategy
+o  openshift.io/ImageLimitRange
-k  RunOnceDuration
-ko PodNodeConstraints
+k  OriginPodNodeEnvironment
+k  PodNodeSelector
-k  ClusterResourceOverride
+k  ExternalIPRanger
+k  openshift.io/RestrictedEndpointsAdmission
-k  openshift.io/ImagePolicy
-k  ImagePolicyWebhook
-k  PodPreset
-k  InitialResources
+k  LimitRanger
+k  ServiceAccount
+k  NodeRestriction
-k  SecurityContextDeny
+k  SecurityContextConstraint
-k  PodSecurityPolicy
-k  DenyEscalatingExec
-k  DenyExecOnPrivileged
+k  DefaultStorageClass
-k  PersistentVolumeClaimResize
-k  AlwaysPullImages
-k  LimitPodHardAntiAffinityTopology
+k  SCCExecRestrictions
+k  PersistentVolumeLabel
+ko OwnerReferencesPermissionEnforcement
+k  openshift.io/IngressAdmission
-k  Priority
-k  ExtendedResourceToleration
-k  DefaultTolerationSeconds
+k  StorageObjectInUseProtection
-ko Initializers
-ko MutatingAdmissionWebhook
-ko ValidatingAdmissionWebhook
+k  PodTolerationRestriction
-k  AlwaysDeny
+ko ResourceQuota
+k  openshift.io/ClusterResourceQuota
"""
_MARKS = {name: marks for marks, name in map(str.split, _TABLE.strip().splitlines())}

PRESETS = {
    "combined": tuple(_MARKS),
    "kube": tuple(name for name, marks in _MARKS.items() if "k" in marks),
    "openshift": tuple(name for name, marks in _MARKS.items() if "o" in marks),
}
OFF_BY_DEFAULT = frozenset(name for name, marks in _MARKS.items() if "-" in marks)
IN_THE_APISERVER = frozenset(
    {
        "DefaultStorageClass",
        "DefaultTolerationSeconds",
        "LimitRanger",
        "NamespaceLifecycle",
        "PersistentVolumeClaimResize",
        "PodSecurity",
        "Priority",
        "ResourceQuota",
        "ServiceAccount",
        "StorageObjectInUseProtection",
    }
)
"""What kube-apiserver 1.34 runs unless told otherwise."""


def preset_chain(preset: str, *, with_built_in: bool = False) -> JsonObject:
    """A Chain with every plugin of the preset in its place, and those that are off marked so."""
    names = PRESETS[preset]
    built_in = [] if with_built_in else [n for n in names if n in IN_THE_APISERVER - OFF_BY_DEFAULT]
    description = f"OpenShift's {preset} chain."
    if built_in:
        description += f" Left off, because the apiserver runs them already: {', '.join(built_in)}."
    if "SecurityContextConstraint" in names:
        description += " Import your SecurityContextConstraints too: without any, every pod is refused."
    steps = [plugin_step(name, on=name not in OFF_BY_DEFAULT and name not in built_in) for name in names]
    return chain_body(preset, description, steps)


def plugin_step(name: str, *, on: bool, config: JsonObject | None = None) -> JsonObject:
    return {"plugin": name} | ({} if on else {"mode": "off"}) | ({"config": config} if config else {})


def chain_body(name: str, description: str, steps: list[JsonObject]) -> JsonObject:
    spec = {"description": description, "steps": steps}
    return {"apiVersion": API_VERSION, "kind": "Chain", "metadata": {"name": name}, "spec": spec}
