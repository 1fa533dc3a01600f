"""Finding a policy that admits a pod, among those that its creator or its service account may use."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import orjson

from admission.base.errors import LookupFailed
from admission.cluster.access import may
from admission.cluster.door import Door
from admission.kube.pod_security.model import Pod
from admission.kube.review import Phase, Review
from admission.kube.service_accounts import account_groups, account_username
from admission.plugin import Advice, Changed, Yielded
from admission.plugins.kit.constraints.checks import violations
from admission.plugins.kit.constraints.defaults import container_defaults, pod_defaults
from admission.plugins.kit.constraints.terms import Terms
from admission.plugins.kit.pods import added_containers, is_mirror
from admission.plugins.kit.subjects import Subjects
from admission.plugins.kit.updates import only_changes_ownership
from admission.rule import Violation
from admission.values import JsonObject, Path, dig, format_path, with_value


class Family(NamedTuple):
    noun: str
    resource: str
    api_groups: tuple[str, ...]
    annotation: str
    prefers_unchanged: bool
    """Whether a policy that admits the pod as it is beats an earlier one that would change it."""


class Incomplete(Exception):
    """A policy cannot be used in this namespace. The text gives the cause and the fix."""


class Candidate(NamedTuple):
    name: str
    subjects: Sequence[Subjects]
    terms: Callable[[], Terms]
    """Raises Incomplete."""


class Attempt(NamedTuple):
    candidate: Candidate
    pod: JsonObject
    violations: list[Violation]
    incomplete: bool = False


@dataclass(frozen=True)
class Chooser:
    family: Family
    candidates: Sequence[Candidate]
    users: Sequence[JsonObject]
    namespace: str
    door: Door
    access_reviews: bool

    def judge(self, review: Review) -> Iterator[Yielded]:
        """Either phase of a write. Defaults go only where the request can still change the pod."""
        pod, mutating = review.subject, review.phase is Phase.MUTATE
        # A step that does not enforce has filled in nothing, which is not the pod's fault.
        may_fill = mutating or not self.door.enforcing
        is_new = may_fill and review.operation == "CREATE"
        added = [path for path, _ in added_containers(review)] if may_fill else []
        chooser = self if is_new else self._annotated_first(pod)
        winner, losers = chooser._choose(pod, None if is_new else added)
        if winner is None:
            yield from self._refusal(losers)
        elif mutating:
            for loser in losers:
                if loser.incomplete and self._is_shown(loser.candidate):
                    yield Advice(str(self._attributed(loser)[0]))
            # One policy's defaults can make the pod pass an earlier one, which a second call would choose.
            while winner.pod is not pod:
                pod = winner.pod
                winner = chooser._choose(pod, None if is_new else added)[0] or winner
            if not review.route.subresource:
                pod = with_value(
                    pod, ("metadata", "annotations", self.family.annotation), winner.candidate.name
                )
            yield Changed(pod)

    def judge_as_new(self, pod: JsonObject) -> list[Violation]:
        winner, losers = self._annotated_first(pod)._choose(pod, None)
        return [] if winner else self._refusal(losers)

    def _annotated_first(self, pod: JsonObject) -> "Chooser":
        """Anyone can write the annotation, so it changes only the order."""
        hint = dig(pod, "metadata", "annotations", self.family.annotation)
        return replace(self, candidates=sorted(self.candidates, key=lambda one: one.name != hint))

    def _choose(self, pod: JsonObject, added: list[Path] | None) -> tuple[Attempt | None, list[Attempt]]:
        """The winner, and the attempts that failed. Rights are asked for last, as that takes a call."""
        losers, changing = [], []
        for candidate in self.candidates:
            attempt = _attempt(candidate, pod, added)
            if attempt.violations:
                losers.append(attempt)
            elif self.family.prefers_unchanged and attempt.pod is not pod:
                changing.append(attempt)
            elif self._is_usable(candidate):
                return attempt, losers
        return next((one for one in changing if self._is_usable(one.candidate)), None), losers

    def _is_usable(self, candidate: Candidate) -> bool:
        if any(subjects.include(user) for subjects in candidate.subjects for user in self.users):
            return True
        where = {"resource": self.family.resource, "name": candidate.name, "namespace": self.namespace}
        try:
            return self.access_reviews and any(
                may(user, self.door, "use", group=group, **where)
                for group in self.family.api_groups
                for user in self.users
                if user.get("username")
            )
        except LookupFailed as error:
            question = f"whether RBAC grants the {self.family.noun} {candidate.name!r}"
            fix = "or set `accessReviews: false` to go by the listed users and groups alone"
            raise LookupFailed(f"{question} is not known: {error}; {fix}") from None

    def _is_shown(self, loser: Candidate) -> bool:
        try:
            return self._is_usable(loser)
        except LookupFailed:
            return False  # the verdict is the same either way

    def _refusal(self, losers: list[Attempt]) -> list[Violation]:
        if found := [v for one in losers if self._is_shown(one.candidate) for v in self._attributed(one)]:
            return found
        who = " or ".join(str(user.get("username") or "this user") for user in self.users)
        fix = f"grant the verb use on one of the {self.family.resource}"
        return [Violation(f"no {self.family.noun} that admits the pod may be used by {who}", fix=fix)]

    def _attributed(self, attempt: Attempt) -> list[Violation]:
        under = f"under the {self.family.noun} {attempt.candidate.name!r}"
        return [replace(one, cause=f"{under}, {one.cause}") for one in attempt.violations]


def _attempt(candidate: Candidate, manifest: JsonObject, added: list[Path] | None) -> Attempt:
    """Only the `added` containers may gain defaults; with None, the whole pod may."""
    try:
        terms = candidate.terms()
    except Incomplete as error:
        return Attempt(candidate, manifest, [Violation(str(error))], incomplete=True)
    if dig(manifest, "spec", "os", "name") == "windows":
        terms = terms.on_windows()
    pod = Pod(manifest)
    defaults = list(pod_defaults(pod, terms))
    too_late = [] if added is None else list(defaults)
    for container in pod.containers:
        is_new = added is None or container.path in added
        own = list(container_defaults(pod, container, terms, is_new))
        defaults += own
        too_late += [] if is_new else own
    for path, value in defaults:
        manifest = with_value(manifest, path, value)
    found = violations(Pod(manifest), terms) or [
        Violation(f"this must be {orjson.dumps(value).decode()}", format_path(path), "create the pod with it")
        for path, value in too_late
    ]
    return Attempt(candidate, manifest, found)


def with_account(review: Review, pod: JsonObject) -> list[JsonObject]:
    """The requester and the pod's service account, each as a `userInfo`."""
    name = dig(pod, "spec", "serviceAccountName") or dig(pod, "spec", "serviceAccount")
    if not name and is_mirror(pod):
        return [review.user]
    groups = [*account_groups(review.namespace), "system:authenticated"]
    username = account_username(review.namespace, name or "default")
    return [review.user, {"username": username, "groups": groups}]


def bookkeeping(review: Review) -> str | None:
    return "only owner references or finalizers change" if only_changes_ownership(review) else None
