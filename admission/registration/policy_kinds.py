"""The kinds that kubectl can apply: their CRDs, and the document that an object of one stands for."""

from dataclasses import dataclass

from admission.documents.document import Document
from admission.kube.kinds import guess_plural
from admission.registration.names import MANAGED_BY
from admission.releases.document_kinds import GROUP, KINDS, Role
from admission.values import JsonObject, dig, dig_map

CEL_GROUP = "policies.kyverno.io"
KYVERNO_GROUPS = ("kyverno.io", CEL_GROUP)

# Both as in Kyverno's CRDs, so that its own can later be applied over ours.
_CEL_STORAGE_VERSION = "v1beta1"
_SHORT_NAMES = {
    "clusterpolicies.kyverno.io": "cpol",
    "policies.kyverno.io": "pol",
    "policyexceptions.kyverno.io": "polex",
    "globalcontextentries.kyverno.io": "gctxentry",
    "validatingpolicies.policies.kyverno.io": "vpol",
    "mutatingpolicies.policies.kyverno.io": "mpol",
    "generatingpolicies.policies.kyverno.io": "gpol",
    "imagevalidatingpolicies.policies.kyverno.io": "ivpol",
    "namespacedvalidatingpolicies.policies.kyverno.io": "nvpol",
    "namespacedmutatingpolicies.policies.kyverno.io": "nmpol",
    "namespacedgeneratingpolicies.policies.kyverno.io": "ngpol",
    "namespacedimagevalidatingpolicies.policies.kyverno.io": "nivpol",
}
_PLURALS = {"PolicySettings": "policysettings", "Exclusions": "exclusions"}

# None lies inside a list, where Argo CD would take it for a difference from Git.
_CLASSIC = {"admission": True, "background": True, "emitWarning": False, "validationFailureAction": "Audit"}
_DEFAULTS: dict[str, JsonObject] = {"ClusterPolicy": _CLASSIC, "Policy": _CLASSIC, "Chain": {"priority": 0}}

_TOOLS = ("kubectl.kubernetes.io", "argoproj.io", "fluxcd.io", "helm.sh", "config.kubernetes.io")


@dataclass(frozen=True, slots=True)
class PolicyKind:
    group: str
    kind: str
    role: Role
    versions: tuple[str, ...]
    namespaced: bool

    @property
    def resource(self) -> str:
        return _PLURALS.get(self.kind) or guess_plural(self.kind)

    @property
    def name(self) -> str:
        """That of its CRD."""
        return f"{self.resource}.{self.group}"

    def definition(self) -> JsonObject:
        """The schema keeps every field: the policy hook finds mistakes, and words them as the portal does."""
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        schema = anything | {"properties": {"spec": anything, "status": anything}}
        ready = '.status.conditions[?(@.type=="Ready")]'
        columns = [
            {"name": "Ready", "type": "string", "jsonPath": f"{ready}.status"},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            {"name": "Message", "type": "string", "jsonPath": f"{ready}.message"},
        ]
        stored = _CEL_STORAGE_VERSION if self.group == CEL_GROUP else self.versions[0]
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name, "labels": MANAGED_BY},
            "spec": {
                "group": self.group,
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "names": {
                    "kind": self.kind,
                    "plural": self.resource,
                    "shortNames": _SHORT_NAMES.get(self.name, "").split(),
                    "categories": ["gatehouse"],
                },
                "versions": [
                    {
                        "name": version,
                        "served": True,
                        "storage": version == stored,
                        "schema": {"openAPIV3Schema": schema},
                        "subresources": {"status": {}},
                        "additionalPrinterColumns": columns,
                    }
                    for version in self.versions
                ],
            },
        }


POLICY_KINDS = {
    # Every exception has a namespace in the cluster, since that decides whether it counts.
    (group, name): PolicyKind(
        group, name, kind.role, kind.versions, kind.namespaced or kind.role is Role.EXCEPTION
    )
    for (group, name), kind in KINDS.items()
    if group in (GROUP, *KYVERNO_GROUPS)
}
"""Kubernetes' own policy kinds are left out: the apiserver runs those itself."""


def missing_defaults(obj: JsonObject) -> JsonObject:
    """The fields of `spec` to fill in."""
    if type(spec := obj.get("spec")) is not dict:
        return {}
    defaults = _DEFAULTS.get(str(obj.get("kind")), {})
    return {key: value for key, value in defaults.items() if spec.get(key) is None}


def document_of(obj: JsonObject) -> Document:
    """Without what the apiserver, controllers and deployment tools add, so that they make no revision."""
    annotations = {
        key: value
        for key, value in dig_map(obj, "metadata", "annotations").items()
        if not key.partition("/")[0].endswith(_TOOLS)
    }
    metadata = {key: dig(obj, "metadata", key) for key in ("name", "namespace")} | {
        "annotations": annotations
    }
    body = {key: value for key, value in obj.items() if key != "status"}
    body["metadata"] = {key: value for key, value in metadata.items() if value}
    if defaults := missing_defaults(obj):
        body["spec"] = dict(sorted((obj["spec"] | defaults).items()))
    return Document(dict(sorted(body.items())))
