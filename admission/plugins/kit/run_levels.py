"""OpenShift's run levels: namespaces in which nine plugins are skipped, and who may make one."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from admission.base.errors import EvaluationError, LookupFailed
from admission.cluster.access import ACCESS_REVIEWS, may
from admission.cluster.door import Door
from admission.cluster.queries import NAMESPACES
from admission.kube.review import Phase, Review
from admission.plugin import ENVELOPE, USER
from admission.plugins.kit.paths import labels
from admission.rule import PASS, Match, Outcome, Program, Rule, Violation, failed
from admission.targets import Target
from admission.values import Json, dig, format_path

LABEL = "openshift.io/run-level"
GUARD_NAME = "RunLevelGuard"
SKIPPED = frozenset(
    {
        "ClusterResourceOverride",
        "OriginPodNodeEnvironment",
        "ProjectRequestLimit",
        "RunOnceDuration",
        "SCCExecRestrictions",
        "SecurityContextConstraint",
        "openshift.io/ClusterResourceQuota",
        "openshift.io/ImagePolicy",
        "openshift.io/RestrictSubjectBindings",
    }
)


def skipped_at_run_levels(program: Program, namespaces: tuple[str, ...]) -> Program:
    """`namespaces` have a run level by name alone."""
    rules = tuple(
        replace(
            rule,
            match=_then(rule.match, namespaces),
            paths=rule.paths | labels(LABEL),
            reads=rule.reads | {NAMESPACES},
        )
        for rule in program.rules
    )
    link = program.link
    return replace(
        program, rules=rules, link=link and (lambda found: skipped_at_run_levels(link(found), namespaces))
    )


def _then(match: Match | None, namespaces: tuple[str, ...]) -> Match:
    return lambda review, door: (match and match(review, door)) or _exempts(review, door, namespaces)


def _exempts(review: Review, door: Door, namespaces: tuple[str, ...]) -> str | None:
    name = review.name if review.route.is_namespace else review.namespace
    if name in namespaces:
        return f"the namespace {name} has a run level by its name"
    # A new Namespace must not exempt itself from ProjectRequestLimit.
    if not name or (review.route.is_namespace and review.operation == "CREATE"):
        return None
    try:
        namespace = review.object if review.route.is_namespace and review.object else door.namespace(name)
    except (EvaluationError, LookupFailed):
        return None  # in doubt the plugin runs
    return f"the namespace {name} has the label {LABEL}" if _level(namespace) else None


def _level(namespace: Json) -> str | None:
    value = dig(namespace, "metadata", "labels", LABEL)
    return value if value in ("0", "1") else None


def _guard(namespaces: Collection[str], review: Review, door: Door) -> Outcome:
    by_name = review.operation == "CREATE" and review.name in namespaces
    if not by_name and _level(review.object) in (None, _level(review.old_object)):
        return PASS
    if may(review.user, door, "update", resource="namespaces", subresource="run-level", name=review.name):
        return PASS
    cause = (
        f"{review.username or 'this user'} may not give a namespace a run level, which switches checks off"
    )
    right = "or ask for the right to update namespaces/run-level"
    if by_name:
        return failed(
            Violation(f"{cause}, and this name has one", "metadata.name", f"choose another, {right}")
        )
    return failed(Violation(cause, format_path(("metadata", "labels", LABEL)), f"remove the label, {right}"))


def run_level_guard(namespaces: Collection[str]) -> Program:
    """`namespaces` have a run level by name alone, so to create one is to give it that."""
    rule = Rule(
        "",
        Phase.VALIDATE,
        # Labels can also be changed through `status` and `finalize`.
        (Target(group="", resource="namespaces", subresource="*"),),
        partial(_guard, namespaces),
        message="Only authorised users may give a namespace a run level.",
        paths=ENVELOPE | USER | labels(LABEL),
        reads=frozenset({ACCESS_REVIEWS}),
        needs_user=True,
    )
    return Program((rule,))
