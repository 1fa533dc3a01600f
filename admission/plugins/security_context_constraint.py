"""Admits a pod only under one of OpenShift's SecurityContextConstraints (SCCs), and fills in its defaults.

An SCC is usable if its `users` or `groups` name the requester or the pod's service account, or if either
may `use` it by RBAC, which needs no CRD. SCCs are tried by `priority`, then the most restrictive first, then
by name. The first that admits the whole pod is written to the annotation `openshift.io/scc`, which is never
taken as proof. `openshift.io/required-scc` forces one, and cannot change. On an update an SCC counts only if
it would change nothing but a new ephemeral container. Updates to owners and finalizers alone always pass.
If a later step changes the pod, as by adding a sidecar, this one runs once more.

Import SCCs as documents, as `oc get scc -o yaml` prints them. If none is given, the cluster's own are read;
**with none there either, every pod is refused**, and the message says why.

Differences from OpenShift:

- Nothing allocates a namespace's `openshift.io/sa.scc.*` annotations. Write them, give ranges in the SCC, or
  set `namespaceDefaults`. An SCC that lacks one is passed over, with a warning.
- Those annotations choose the UIDs, so setting them takes the right to `update` `namespaces/scc-ranges`.
- An SCC without `seLinuxContext` allows any label.
- Pods for Windows skip only the Linux settings. Their volumes and host access are checked, and `hostProcess`
  counts as privileged.
- Seccomp profiles are read and written as fields. The old annotations no longer have any effect.
- An update keeps the annotated SCC while that still admits the pod, and does not need the `runAsNonRoot`
  that a new container with a UID above 0 gains.
"""

from collections.abc import Iterator

from pydantic import Field

from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.kube.review import Phase, Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.constraints.choosing import bookkeeping, with_account
from admission.plugins.kit.constraints.scc import GROUP_RANGES, MCS, UID_RANGE
from admission.plugins.kit.constraints.scc_config import (
    COLLECTS,
    REQUIRED_SCC,
    SCCS,
    SCCConfig,
    judge_by_sccs,
)
from admission.plugins.kit.paths import CONSTRAINED, annotations, writing
from admission.plugins.kit.pods import EPHEMERAL_CONTAINERS, POD_WRITES
from admission.rule import Violation
from admission.targets import Target
from admission.values import dig, format_path

# Annotations can also be changed through `status` and `finalize`.
_NAMESPACE_WRITES = Target(group="", resource="namespaces", subresource="*")


class Config(SCCConfig):
    guard_ranges: bool = Field(True, description="If false, anyone who edits a namespace may set its ranges.")


def admit(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    pod = review.subject
    if review.route.is_namespace:
        yield from _guard_ranges(review, door)
    elif review.old_object and dig(pod, *REQUIRED_SCC) != dig(review.old_object, *REQUIRED_SCC):
        yield Violation("the required SCC cannot change", format_path(REQUIRED_SCC), "replace the pod")
    else:
        users = with_account(review, pod)
        yield from judge_by_sccs(pod, users, review.namespace, config, door, lambda one: one.judge(review))


def _guard_ranges(review: Review, door: Door) -> Iterator[Violation]:
    right = {"resource": "namespaces", "subresource": "scc-ranges", "name": review.name}
    for key in (UID_RANGE, GROUP_RANGES, MCS):
        path = ("metadata", "annotations", key)
        changes = dig(review.object, *path) != dig(review.old_object, *path)
        if changes and not may(review.user, door, "update", **right):
            cause = f"{review.username} may not choose the IDs or labels of a namespace's pods"
            yield Violation(cause, format_path(path), "ask for the right to update namespaces/scc-ranges")


def _ignores(review: Review, config: Config) -> str | None:
    if review.route.is_namespace and (review.phase is Phase.MUTATE or not review.username):
        return "a namespace is only validated, and only for who writes it"
    return bookkeeping(review)


PLUGIN = Plugin(
    name="SecurityContextConstraint",
    summary="Admits pods under OpenShift's SecurityContextConstraints.",
    config=Config,
    targets=lambda config: [POD_WRITES, EPHEMERAL_CONTAINERS, *[_NAMESPACE_WRITES] * config.guard_ranges],
    paths=lambda _: (
        CONSTRAINED
        | annotations(SCCS.annotation, REQUIRED_SCC[-1], UID_RANGE, GROUP_RANGES, MCS)
        | writing(annotations(SCCS.annotation))
    ),
    ignores=_ignores,
    reads=lambda config: [*config.reads(), *[ACCESS_REVIEWS] * config.guard_ranges],
    mutate=admit,
    validate=admit,
    collects=COLLECTS,
    needs_user=True,
    reinvoke=True,
    background=False,
)
