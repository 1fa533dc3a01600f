"""What the kinds that delete share: a schedule, the rights that they need, and care after a failed lookup."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from admission.base.errors import LookupFailed, PolicyError
from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.door import Door
from admission.cluster.queries import HttpCall, Read
from admission.documents.schema import Spec
from admission.kube import kinds
from admission.kube.read_paths import ReadPaths, in_objects
from admission.kube.review import Phase, Review
from admission.policies.kyverno_cleanup.schedule import check_schedule, next_time
from admission.rule import Deleting, Match, Outcome, Rule, Status, skipped
from admission.targets import Target
from admission.values import Path

Unmet = Callable[[Review, Door], str | None]
"""Says why an object stays, or None if it is to go."""

Propagation = Literal["Foreground", "Background", "Orphan"]

_CREATE = frozenset({"CREATE"})


class ScheduledSpec(Spec):
    schedule: Annotated[str, Field(max_length=200), AfterValidator(check_schedule)]
    deletion_propagation_policy: Propagation | None = None

    @property
    def deleting(self) -> Deleting:
        propagation = self.deletion_propagation_policy or ""
        return Deleting(partial(next_time, self.schedule), self.schedule, lambda _: propagation)


def whole_objects(target: Target, namespace: str, path: Path) -> Target:
    """The target, as it meets existing objects. `namespace` is the policy's."""
    if target.subresource not in ("", "*"):
        cause = f"the subresource {target.subresource} cannot be deleted"
        raise PolicyError(cause, fix="name the object itself", path=path)
    known = _built_in(target)
    if known and namespace and not known.namespaced:
        cause = f"a {known.kind} is in no namespace, and this policy deletes only in {namespace}"
        raise PolicyError(cause, fix="use the cluster-wide kind of policy", path=path)
    # Whoever writes `Service` does not mean the custom resources that share the name.
    group = known.group if known and target.kind != "*" else target.group
    return replace(target, group=group, subresource="", operations=_CREATE)


def deleting_rule(
    deleting: Deleting,
    targets: Iterable[Target],
    match: Match | None,
    unmet: Unmet,
    paths: ReadPaths,
    reads: Iterable[Read] = (),
    hosts: Iterable[str] = (),
) -> Rule:
    targets = tuple(dict.fromkeys(targets))
    goes = Outcome(Status.PASS, note=f"would be deleted, on the schedule {deleting.schedule}")

    def evaluate(review: Review, door: Door) -> Outcome:
        asked_before = len(door.facts.asked)
        why = unmet(review, door)
        _check_lookups(door, asked_before)
        return goes if why is None else skipped(f"it stays: {why}")

    return Rule(
        "",
        Phase.VALIDATE,
        targets,
        evaluate,
        match=match,
        paths=paths | in_objects("metadata.name"),
        reads=frozenset(reads).union(*map(_rights, targets)),
        hosts=frozenset(hosts),
        background=False,
        deleting=deleting,
    )


def _check_lookups(door: Door, first: int) -> None:
    """An expression can pass over a failure, as when it finds no `keep` in the body of an error page."""
    for query in door.facts.asked[first:]:
        answer = door.facts.answers.get(query)
        if isinstance(answer, LookupFailed):
            raise LookupFailed(*answer.args)
        status = answer["status"] if answer and isinstance(query, HttpCall) else 200
        if status >= 300 and status != 404:
            raise LookupFailed(f"a service answered with the status {status}")


def _built_in(target: Target) -> kinds.ApiResource | None:
    named = (
        one
        for one in kinds.SERVED
        if (one.kind == target.kind or one.resource == target.resource)
        and wildcard_match(target.group, one.group)
    )
    return min(named, key=lambda one: (one.group, one.version != target.version), default=None)


def _rights(target: Target) -> Iterator[Read]:
    if known := _built_in(target):
        read = Read(known.api_version, known.resource)
    else:
        api_version = f"{target.group}/{target.version}".removeprefix("/")
        read = (
            Read(api_version, target.resource) if target.kind == "*" else Read(api_version, kind=target.kind)
        )
    is_confined = target.namespaces and not any(map(has_wildcard, target.namespaces))
    for namespace in target.namespaces if is_confined else ("*",):
        yield from (replace(read, namespace=namespace, verb=verb) for verb in ("get", "list", "delete"))
