"""Limits how many Namespaces each user may create.

A user's count is that of the Namespaces annotated `openshift.io/requester: USER`, less up to two that are
terminating. Service accounts have a limit of their own, and so have system users: those whose name has a
`:`, `/` or `%`. For anyone else, the first entry of `limits` that fits decides. No number means no limit.

```yaml
limits:
  - groups: [platform]
  - maxProjects: 3
maxProjectsForServiceAccounts: 10
```

Differences from upstream:

- It acts on new Namespaces as well as on ProjectRequests. It writes the annotation itself, over any given
  value, and refuses later changes to it.
- An entry can select by the request's groups. A `selector` reads the user's labels from `directory` or,
  without one, from OpenShift's User object, which must then exist.
- Namespaces that are created at the same moment can overshoot the limit.
- A new Namespace's own run-level label does not exempt it.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.documents.schema import Spec
from admission.kube.review import Review
from admission.plugin import Changed, Plugin
from admission.plugins.kit.directory import USERS, Directory, find_user
from admission.plugins.kit.openshift import KIND, ConfigFile
from admission.plugins.kit.paths import annotations, writing
from admission.plugins.kit.pods import CREATE
from admission.rule import Violation
from admission.targets import Target
from admission.values import dig, format_path, with_value

ANNOTATION = "openshift.io/requester"
FORGIVEN_TERMINATING = 2
_PATH = ("metadata", "annotations", ANNOTATION)


class Limit(Spec):
    selector: dict[str, str] = Field(default_factory=dict, description="Labels that the user must have.")
    groups: tuple[str, ...] = Field((), description="If any are given, the user must be in one.")
    max_projects: int | None = Field(None, ge=0, description="The limit. 0 forbids.")


class Config(ConfigFile):
    kind: Annotated[Literal["ProjectRequestLimitConfig"] | None, KIND] = None
    limits: tuple[Limit, ...] = Field((), description="For people. The first that fits decides.")
    max_projects_for_system_users: int | None = Field(None, ge=0, description="For each system user.")
    max_projects_for_service_accounts: int | None = Field(None, ge=0, description="For each service account.")
    user_prefixes: tuple[str, ...] = Field(
        (), description="Prefixes, such as `oidc:`, of names that are people's in spite of a colon."
    )
    directory: Directory | None = Field(None, description="Stands in for OpenShift's User objects.")
    delegates: tuple[str, ...] = Field(
        (), description="Users, such as a backup tool, who may write the annotation in another's name."
    )


def stamp(review: Review, config: Config, door: Door) -> Iterator[Changed]:
    if review.route.is_namespace and review.operation == "CREATE" and not _is_delegated(review, config):
        yield Changed(with_value(review.object, _PATH, review.username))


def check(review: Review, config: Config, door: Door) -> Iterator[Violation]:
    if review.operation == "UPDATE":
        before = dig(review.old_object, *_PATH)
        if dig(review.object, *_PATH) != before and review.username not in config.delegates:
            fix = f"keep the value {before!r}" if before else "remove it"
            yield Violation("a namespace's requester cannot change", format_path(_PATH), fix)
    elif not _is_delegated(review, config) and (limit := _limit(review, config, door)) is not None:
        if not limit:
            yield Violation(f"{review.username} may not create namespaces", fix="ask an administrator")
        elif _count(review, door) >= limit:
            cause = f"{review.username} has reached the limit on namespaces, which is {limit}"
            yield Violation(cause, fix="delete one first, or ask for a higher limit")


def _is_delegated(review: Review, config: Config) -> bool:
    return review.username in config.delegates and bool(dig(review.object, *_PATH))


def _limit(review: Review, config: Config, door: Door) -> int | None:
    name = review.username
    if name.startswith("system:serviceaccount:") and name.count(":") == 3:
        return config.max_projects_for_service_accounts
    is_legal = name not in (".", "..", "~") and not any(sign in name for sign in ":/%")
    if not is_legal and not name.startswith(config.user_prefixes):
        return config.max_projects_for_system_users
    return next((one.max_projects for one in config.limits if _fits(one, review, config, door)), None)


def _fits(limit: Limit, review: Review, config: Config, door: Door) -> bool:
    if limit.groups and set(limit.groups).isdisjoint(review.user.get("groups") or ()):
        return False
    if not limit.selector:
        return True
    if (user := find_user(review.username, config.directory, door)) is None:
        raise EvaluationError(f"there is no User {review.username!r} to take labels from; create it")
    return limit.selector.items() <= user.labels.items()


def _count(review: Review, door: Door) -> int:
    """Less the new one's namesake, so that a repeated create gets the apiserver's "already exists"."""
    own = [
        one
        for one in door.ask(ListObjects("v1", "namespaces"))
        if dig(one, *_PATH) == review.username and dig(one, "metadata", "name") != review.name
    ]
    terminating: int = sum(dig(one, "status", "phase") == "Terminating" for one in own)
    return len(own) - min(terminating, FORGIVEN_TERMINATING)


def _reads(config: Config) -> Iterator[Read]:
    yield Read("v1", "namespaces", verb="list", cached=True)
    if config.directory is None and any(limit.selector for limit in config.limits):
        yield USERS


PLUGIN = Plugin(
    name="ProjectRequestLimit",
    summary="Limits how many Namespaces each user may create.",
    config=Config,
    targets=lambda _: [
        # Annotations can also be changed through `status` and `finalize`.
        Target(group="", resource="namespaces", subresource="*"),
        Target(group="project.openshift.io", resource="projectrequests", operations=CREATE),
        Target(group="", resource="projectrequests", operations=CREATE),
    ],
    paths=lambda _: annotations(ANNOTATION) | writing(annotations(ANNOTATION)),
    ignores=lambda review, _: None if review.username else "the request names no user",
    reads=_reads,
    needs_user=True,
    background=False,
    mutate=stamp,
    validate=check,
)
