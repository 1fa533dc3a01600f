"""Refuses a new object of one of OpenShift's kinds in a namespace that does not exist.

Access reviews pass. A terminating namespace is NamespaceLifecycle's business.

Unlike upstream, it never adds the finalizer `openshift.io/origin` to the Namespace: on plain Kubernetes
nothing would remove it, and the Namespace could never be deleted.
"""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.config import NoConfig
from admission.plugins.kit.pods import CREATE
from admission.rule import Violation
from admission.targets import Target

# By name, since a webhook's rules have no patterns: `*.openshift.io` would send us every create.
_GROUPS = ("apps", "authorization", "build", "image", "network", "quota", "route", "security", "template")


def check(review: Review, config: NoConfig, door: Door) -> Iterator[Violation]:
    if door.ask(Get("v1", "namespaces", "", review.namespace)) is None:
        cause = f"the namespace {review.namespace!r} does not exist"
        yield Violation(cause, "metadata.namespace", "create it first")


def _ignores(review: Review, config: NoConfig) -> str | None:
    return "it is an access review" if review.route.resource.endswith("subjectaccessreviews") else None


PLUGIN = Plugin(
    name="OriginNamespaceLifecycle",
    summary="Refuses OpenShift's kinds in a namespace that does not exist.",
    config=NoConfig,
    targets=lambda _: [
        Target(group=f"{group}.openshift.io", operations=CREATE, scope="Namespaced") for group in _GROUPS
    ],
    paths=lambda _: NOTHING,
    ignores=_ignores,
    reads=lambda _: [NAMESPACES],
    background=False,
    validate=check,
)
