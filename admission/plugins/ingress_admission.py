"""Keeps users from moving an Ingress onto another host, which may be another team's.

An update that brings a new host takes the right to `update` `routes/custom-host` in `route.openshift.io`;
RBAC needs no such API for that. Removing, reordering and repeating hosts is free, and a rule with no host
counts as a host of its own. TLS hosts, and clashes between Ingresses, are not examined.

Differences from upstream:

- It matches `networking.k8s.io` as well as `extensions`.
- Upstream also refuses, with 422, a new Ingress with a host unless the user may `create`
  `routes/custom-host`. On plain Kubernetes only cluster administrators may, so here that takes
  `restrictNewHosts`. Without it, whoever may create an Ingress can still claim any host.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.openshift import INVALID, KIND, ConfigFile
from admission.plugins.kit.pods import maps_at
from admission.rule import Violation
from admission.targets import Target
from admission.values import Json, Path, format_path

_RIGHT = {"group": "route.openshift.io", "resource": "routes", "subresource": "custom-host"}


class Config(ConfigFile):
    kind: Annotated[Literal["IngressAdmissionConfig"] | None, KIND] = None
    allow_hostname_changes: bool = Field(False, description="Let anyone bring a new host in an update.")
    restrict_new_hosts: bool = Field(False, description="Check the hosts of new Ingresses, as upstream does.")


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    is_new = review.operation == "CREATE"
    known = {""} if is_new else {host for _, host in _hosts(review.old_object)}
    added = next(((path, host) for path, host in _hosts(review.object) if host not in known), None)
    verb = review.operation.lower()
    if added and not may(review.user, door, verb, namespace=review.namespace, **_RIGHT):
        path, host = added
        what = f"the host {host!r}" if host else "a rule for every host"
        cause = f"{what} takes the right to {verb} routes/custom-host in route.openshift.io"
        yield Violation(cause, format_path((*path, "host")), "remove it, or ask for that right")
        if is_new:
            yield INVALID


def _hosts(ingress: Json) -> Iterator[tuple[Path, str]]:
    return ((path, str(rule.get("host") or "")) for path, rule in maps_at(ingress, "spec", "rules"))


def _targets(config: Config) -> list[Target]:
    checked = {"CREATE": config.restrict_new_hosts, "UPDATE": not config.allow_hostname_changes}
    operations = frozenset(operation for operation, on in checked.items() if on)
    groups = ("networking.k8s.io", "extensions") if operations else ()
    return [Target(group=group, resource="ingresses", operations=operations) for group in groups]


PLUGIN = Plugin(
    name="openshift.io/IngressAdmission",
    summary="Makes a change of an Ingress's hosts take a right.",
    config=Config,
    targets=_targets,
    paths=lambda _: in_objects("spec.rules[].host"),
    reads=lambda _: [ACCESS_REVIEWS],
    needs_user=True,
    background=False,
    validate=check,
)
