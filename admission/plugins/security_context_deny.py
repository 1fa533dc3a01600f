"""Refuses pods that choose their own user, groups or SELinux label.

A pod may not set `supplementalGroups`, `seLinuxOptions`, `runAsUser` or `fsGroup`, and a container may not
set `seLinuxOptions` or `runAsUser`, to any value. `privileged`, capabilities, host namespaces and
`runAsGroup` are not checked, so this gives little protection: prefer PodSecurity. SecurityContextConstraint
and PodSecurityPolicy fill in these very fields, so do not run it with either.

Differences from upstream:

- Ephemeral containers are covered as they are added.
- An update is judged only on what it adds, so older pods can still be labelled and deleted.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.pod_security.model import Part, Pod
from admission.kube.read_paths import in_objects
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.paths import in_containers
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, POD_WRITES
from admission.rule import Violation
from admission.values import Json, format_path

_OF_CONTAINERS = ("seLinuxOptions", "runAsUser")
_OF_PODS = ("supplementalGroups", *_OF_CONTAINERS, "fsGroup")


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    before = [(part.body.get("name"), *rest) for part, *rest in _settings(Pod(review.old_object or {}))]
    for part, field, value in _settings(Pod(review.subject)):
        if (part.body.get("name"), field, value) not in before:
            place = format_path((*part.path, "securityContext", field))
            yield Violation(f"{field} may not be set", place, "remove it")


def _settings(pod: Pod) -> Iterator[tuple[Part, str, Json]]:
    for part in pod.parts:
        for field in _OF_PODS if part is pod.own else _OF_CONTAINERS:
            if (value := part.context.get(field)) is not None:
                yield part, field, value


PLUGIN = Plugin(
    name="SecurityContextDeny",
    summary="Refuses pods that set a user, groups or SELinux options.",
    config=NoConfig,
    targets=lambda _: [POD_WRITES, EPHEMERAL_CONTAINERS],
    paths=lambda _: in_objects("spec.securityContext") | in_containers("name", "securityContext"),
    validate=check,
)
