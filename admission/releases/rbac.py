"""The roles that a release needs, from what its steps declare."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from admission.base.wildcard import has_wildcard
from admission.cluster.cache import watched
from admission.cluster.queries import Read
from admission.engine.release import Release
from admission.engine.subresources.lookups import custom_kinds_to_scale, parent_reads
from admission.engine.subresources.updates import CRDS, Scaling
from admission.kube import kinds
from admission.values import JsonObject

_GROUP = "rbac.authorization.k8s.io"


@dataclass
class Rights:
    verbs: dict[tuple[str, str, str, str], set[str]] = field(default_factory=lambda: defaultdict(set))
    """By namespace ("" for all), group, resource and name ("" for all)."""
    doubts: list[str] = field(default_factory=list)

    def add(self, who: str, read: Read, home: str = "") -> None:
        group = read.api_version.rpartition("/")[0]
        if has_wildcard(read.resource or read.kind) or has_wildcard(group or read.api_version):
            self.doubts.append(f"{who} may {read.verb} what is only known per request; add that by hand")
            return
        known = kinds.by_resource(group, read.resource.partition("/")[0]) or kinds.by_kind(group, read.kind)
        resource = read.resource or (known.resource if known else kinds.guess_plural(read.kind))
        if not (read.resource or known):
            self.doubts.append(f"{who} uses the kind {read.kind}, whose resource is taken to be {resource}")
        namespace = home if has_wildcard(read.namespace) else read.namespace
        self.verbs["" if known and not known.namespaced else namespace, group, resource, ""].add(read.verb)
        for cache in watched(frozenset({read})):
            self.verbs[cache.namespace, group, resource, ""] |= {"list", "watch"}

    def manifests(self, name: str, accounts: Sequence[tuple[str, str]]) -> Iterator[JsonObject]:
        """A role for the cluster and for each namespace, each bound to these service accounts."""
        rules: dict[str, list[JsonObject]] = defaultdict(list)
        for (namespace, group, resource, only), verbs in sorted(self.verbs.items()):
            names = {"resourceNames": [only]} if only else {}
            rules[namespace].append(
                {"apiGroups": [group], "resources": [resource], **names, "verbs": sorted(verbs)}
            )
        subjects = [{"kind": "ServiceAccount", "namespace": home, "name": one} for home, one in accounts]
        for namespace, own in rules.items():
            kind = "Role" if namespace else "ClusterRole"
            metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
            head = {"apiVersion": f"{_GROUP}/v1", "kind": kind, "metadata": metadata}
            yield head | {"rules": own}
            if subjects:
                role = {"apiGroup": _GROUP, "kind": kind, "name": name}
                yield head | {"kind": f"{kind}Binding", "roleRef": role, "subjects": subjects}


def rights_for(release: Release) -> Rights:
    rights = Rights()
    for step, rule in (*release.active_rules(), *release.deleting.active_rules()):
        for read in rule.reads:
            rights.add(step.name, read, step.namespace)
        paths = release.paths_of(step, rule)
        for read in parent_reads(rule, paths, kinds.SERVED, lambda served: Scaling(served.kind)):
            rights.add(step.name, read, step.namespace)
        for kind in custom_kinds_to_scale(rule, paths):
            rights.add(step.name, Read(*CRDS))
            rights.doubts.append(
                f"if {kind} has a scale subresource, {step.name} may get it; add that by hand"
            )
        for secret in rule.secrets:
            namespace, _, name = secret.rpartition("/")
            if namespace:
                rights.verbs[namespace, "", "secrets", name].add("get")
            else:
                rights.doubts.append(
                    f"{step.name} gets the Secret {name} where --allow-secret has it; add that by hand"
                )
    for exemption in release.exemptions:
        for read in exemption.reads:
            rights.add(exemption.identity.short, read)
    return rights
