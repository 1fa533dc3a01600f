"""Keeps the system's namespaces from being deleted, and new objects out of missing or terminating ones.

| Request | Answer |
|---|---|
| Deleting a protected namespace | 403 |
| Any other deletion, or a LocalSubjectAccessReview | Allowed |
| Creating or updating in a missing namespace | 404 |
| Creating in a terminating namespace | 403; updates pass, so that finalizers can go |

Differences from upstream:

- `protectedNamespaces` is new. A namespace that the registration leaves out, such as `kube-system`, has only
  the apiserver's own protection.
- The phase comes from a watched cache, which can lag a moment behind the namespace's deletion. The
  apiserver's own NamespaceLifecycle, which is on by default, refuses a create in that moment.
"""

from collections.abc import Iterator

from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES, Get
from admission.documents.schema import Spec
from admission.kube.read_paths import NOTHING
from admission.kube.review import Review
from admission.plugin import Plugin, RefusalStatus, Yielded
from admission.plugins.kit.lookups import not_found
from admission.rule import Violation
from admission.targets import Target
from admission.values import dig

_ALWAYS_PROTECTED = ("default", "kube-system", "kube-public")


class Config(Spec):
    protected_namespaces: tuple[str, ...] = Field(
        (),
        description="Namespaces that may not be deleted, besides `default`, `kube-system` and `kube-public`.",
    )


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    if review.route.is_namespace:
        if review.name in (*_ALWAYS_PROTECTED, *config.protected_namespaces):
            yield Violation(f"the namespace {review.name!r} may not be deleted")
        return
    namespace = door.ask(Get("v1", "namespaces", "", review.namespace))
    if namespace is None:
        yield from not_found("namespace", review.namespace, "metadata.namespace")
    elif review.operation == "CREATE" and dig(namespace, "status", "phase") == "Terminating":
        yield Violation(
            f"the namespace {review.namespace!r} is being terminated",
            "metadata.namespace",
            "wait until it is gone, and create it again",
        )
        # Controllers stop trying when they see this cause.
        cause = {"reason": "NamespaceTerminating", "field": "metadata.namespace"}
        yield RefusalStatus(403, "Forbidden", {"causes": [cause]})


def _ignores(review: Review, config: Config) -> str | None:
    if (review.route.group, review.route.resource) == ("authorization.k8s.io", "localsubjectaccessreviews"):
        return "an access review must not reveal whether its namespace exists"
    return None


PLUGIN = Plugin(
    name="NamespaceLifecycle",
    summary="Protects system namespaces, and keeps objects out of missing or terminating ones.",
    config=Config,
    targets=lambda _: [
        Target(subresource="*", scope="Namespaced"),
        Target(group="", resource="namespaces", operations=frozenset({"DELETE"})),
    ],
    paths=lambda _: NOTHING,
    ignores=_ignores,
    reads=lambda _: [NAMESPACES],
    mutate=check,
    background=False,
)
