"""Refuses an Ingress of any API version, as it opens a Service to traffic from outside the cluster."""

from collections.abc import Iterator

from admission.cluster.door import Door
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin
from admission.plugins.kit.namespaces import IgnoringConfig, ignored_namespace
from admission.rule import Violation
from admission.targets import Target


def check(review: Review, config: IgnoringConfig, door: Door) -> Iterator[Violation]:
    yield Violation(
        f"Ingresses are not allowed in the namespace {review.namespace!r}",
        fix="ask an administrator to add it to ignoredNamespaces",
    )


PLUGIN = Plugin(
    name="DenyIngresses",
    summary="Refuses Ingresses.",
    config=IgnoringConfig,
    targets=lambda _: [
        Target(group=group, resource="ingresses") for group in ("networking.k8s.io", "extensions")
    ],
    paths=lambda _: NOTHING,
    ignores=ignored_namespace,
    validate=check,
)
