"""The kinds that kubectl can apply: their CRDs, and the document that an object of one stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from admission.documents.document import Document
from admission.documents.kinds import Role
from admission.kube.kinds import guess_plural
from admission.policies.family import Crd, Kind
from admission.registration.names import MANAGED_BY
from admission.releases.families import FAMILIES, KINDS
from admission.values import JsonObject, dig, dig_map

_TOOLS = ("kubectl.kubernetes.io", "argoproj.io", "fluxcd.io", "helm.sh", "config.kubernetes.io")


@dataclass(frozen=True, slots=True)
class PolicyKind:
    group: str
    kind: str
    role: Role
    versions: tuple[str, ...]
    namespaced: bool
    crd: Crd = field(compare=False)

    @classmethod
    def of(cls, kind: Kind) -> "PolicyKind":
        assert kind.crd
        # Every exception has a namespace in the cluster, since that decides whether it counts.
        namespaced = kind.namespaced or kind.role is Role.EXCEPTION or bool(kind.crd.homes)
        return cls(kind.group, kind.name, kind.role, kind.versions, namespaced, kind.crd)

    def defined_in(self, obj: JsonObject) -> "PolicyKind | None":
        """The kind that this object adds, as a template does."""
        added = self.crd.defines(obj) if self.crd.defines else None
        return PolicyKind.of(added) if added else None

    @property
    def resource(self) -> str:
        return self.crd.plural or guess_plural(self.kind)

    @property
    def name(self) -> str:
        """That of its CRD."""
        return f"{self.resource}.{self.group}"

    def definition(self) -> JsonObject:
        """The schema keeps every field: the policy hook finds mistakes, and words them as the portal does."""
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        schemas = {
            version: anything
            | {"properties": {"spec": self.crd.spec_schemas.get(version, anything), "status": anything}}
            for version in self.versions
        }
        ready = '.status.conditions[?(@.type=="Ready")]'
        columns = [
            *self.crd.columns,
            {"name": "Ready", "type": "string", "jsonPath": f"{ready}.status"},
            {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            {"name": "Message", "type": "string", "jsonPath": f"{ready}.message"},
        ]
        stored = self.crd.storage_version or self.versions[0]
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
                    "shortNames": self.crd.short_name.split(),
                    "categories": ["gatehouse", *self.crd.categories],
                },
                "versions": [
                    {
                        "name": version,
                        "served": True,
                        "storage": version == stored,
                        "schema": {"openAPIV3Schema": schemas[version]},
                        "subresources": {"status": {}},
                        "additionalPrinterColumns": columns,
                    }
                    for version in self.versions
                ],
            },
        }


class _KindsWithCrds(Mapping[tuple[str, str], PolicyKind]):
    """Listing gives the fixed kinds. A look-up also finds those of the open groups."""

    def __getitem__(self, key: tuple[str, str]) -> PolicyKind:
        if (kind := KINDS[key]).crd is None:
            raise KeyError(key)
        return PolicyKind.of(kind)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return (key for key, kind in KINDS.items() if kind.crd)

    def __len__(self) -> int:
        return sum(1 for _ in self)


POLICY_KINDS = _KindsWithCrds()
OPEN_GROUPS = tuple(group for family in FAMILIES for group in family.kinds.open_groups)


def missing_defaults(obj: JsonObject) -> JsonObject:
    """The fields of `spec` to fill in."""
    if type(spec := obj.get("spec")) is not dict:
        return {}
    kind = POLICY_KINDS.get((str(obj.get("apiVersion")).partition("/")[0], str(obj.get("kind"))))
    defaults = kind.crd.defaults if kind else {}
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
