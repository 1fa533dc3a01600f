"""Refuses what would take a namespace past one of its ResourceQuotas.

Limits come from a quota's `status.hard` and usage from `status.used`, which the quota controller keeps. An
update is charged only its increase. If a quota limits cpu or memory, every container must state that amount.

Differences from upstream:

- By default it only checks. The apiserver's own plugin runs after all webhooks, so a second charge would
  count twice. Where that plugin is off, set `reserve`, or a burst can overshoot until the next recount.
- A limited scope with no quota is refused with 403, not 500.
- A reservation stays until that recount even if another webhook then refuses the request. One that loses a
  race is tried again until the request's time is up, not three times.
- For `matchScopes`, an object must be in all of a quota's scopes. Upstream is content with one, though such
  a quota does not limit it.
"""

from collections.abc import Iterator
from typing import Literal

import orjson
from pydantic import Field

from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read, Write
from admission.documents.schema import Spec
from admission.kube.review import Review
from admission.plugin import Plugin, Yielded
from admission.plugins.kit.paths import USAGE
from admission.plugins.kit.quota.charges import TARGETS, Quota, resource_in, uses_no_quota
from admission.plugins.kit.quota.scopes import ScopeTerm
from admission.plugins.kit.quota.usage import CLAIMS, usage_of
from admission.plugins.kit.resources import ZERO, amounts
from admission.rule import Stage, Violation
from admission.targets import Target
from admission.values import JsonObject, dig, dig_map, with_value


class LimitedResource(Spec):
    api_group: str = Field("", description="The resource's group.")
    resource: str = Field(min_length=1, description="Such as `pods`.")
    match_contains: tuple[str, ...] = Field((), description="Usage whose name holds one of these.")
    match_scopes: tuple[ScopeTerm, ...] = Field((), description="Objects in one of these scopes.")


class Config(Spec):
    api_version: str = Field("", description="Accepted so that the apiserver's file can be pasted in.")
    kind: Literal["ResourceQuotaConfiguration", "Configuration"] | None = Field(
        None, description="As for `apiVersion`."
    )
    limited_resources: tuple[LimitedResource, ...] = Field(
        (), description="What is refused unless a quota covers it."
    )
    reserve: bool = Field(False, description="Add each allowed charge to `status.used` before the reply.")


def check(review: Review, config: Config, door: Door) -> Iterator[Yielded]:
    stored = door.ask(ListObjects("v1", "resourcequotas", review.namespace))
    quotas = [_quota(one, review) for one in stored]
    problems = [] if _has_grown(review) else list(_uncovered(review, config, quotas, door))
    stored = [one for one in stored if _quota(one, review).covers(review.subject)]
    problems += (problem for one in stored for problem in _judge(one, review, door))
    yield from problems
    for one in sorted(stored, key=_name) if config.reserve and not problems else ():
        if refusals := _reserve(one, review, door):
            yield from refusals
            return


def _has_grown(review: Review) -> bool:
    """A claim's status reports what has happened already, so it is charged but never refused."""
    return review.route.subresource == "status"


def _name(stored: JsonObject) -> str:
    return str(dig(stored, "metadata", "name"))


def _quota(stored: JsonObject, review: Review) -> Quota:
    return Quota.of(
        _name(stored), resource_in(review), dig_map(stored, "spec"), dig_map(stored, "status", "hard")
    )


def _judge(stored: JsonObject, review: Review, door: Door) -> list[Violation]:
    if _has_grown(review):
        return []
    quota, used = _quota(stored, review), amounts(dig_map(stored, "status", "used"))
    if unknown := sorted(quota.hard.keys() - used.keys()):
        cause = f"the quota {quota.name!r} has no usage counted yet for {', '.join(unknown)}"
        return [Violation(cause, fix="try again in a moment")]
    return [*quota.unstated(review.subject), *quota.excess(quota.charge(review, door), used)]


def _reserve(stored: JsonObject | None, review: Review, door: Door) -> list[Violation]:
    """Whoever loses a race judges again on what the winner wrote, until the request's time is up."""
    while stored and (charge := _quota(stored, review).charge(review, door)):
        if problems := _judge(stored, review, door):
            return problems
        written = dig_map(stored, "status", "used")
        added = written | {
            key: str(used + charge[key]) for key, used in amounts(written).items() if key in charge
        }
        body = orjson.dumps(with_value(stored, ("status", "used"), added)).decode()
        answer = door.write(Write("v1", "resourcequotas", review.namespace, _name(stored), body, "status"))
        stored = None if answer["written"] else answer["object"]
    return []


def _uncovered(review: Review, config: Config, quotas: list[Quota], door: Door) -> Iterator[Violation]:
    resource, obj, fix = resource_in(review), review.subject, "ask for a quota that covers it"
    quotas = [quota for quota in quotas if quota.selects(obj)]
    for limited in config.limited_resources:
        if (limited.api_group, limited.resource) != (review.route.group, review.route.resource):
            continue
        for key, amount in sorted(usage_of(resource, obj, door).items()):
            is_limited = amount > ZERO and any(part in key for part in limited.match_contains)
            if is_limited and not any(key in quota.hard for quota in quotas):
                yield Violation(f"insufficient quota to consume {key}", fix=fix)
        # A quota that limits nothing counts too: that is how a namespace is let use a priority class.
        covered = {term.scope_name for quota in quotas for term in quota.terms}
        for term in limited.match_scopes:
            if term.scope_name not in covered and term.selects(resource, obj):
                yield Violation(f"insufficient quota to match the scope {term.scope_name}", fix=fix)


def _targets(config: Config) -> list[Target]:
    grown = Target(group="", resource=CLAIMS, subresource="status", operations=frozenset({"UPDATE"}))
    return [*TARGETS, grown] if config.reserve else list(TARGETS)


def _reads(config: Config) -> list[Read]:
    writes = [Read("v1", "resourcequotas"), Read("v1", "resourcequotas/status", verb="update")]
    return [Read("v1", "resourcequotas", verb="list", cached=True), *(writes if config.reserve else ())]


PLUGIN = Plugin(
    name="ResourceQuota",
    summary="Keeps a namespace within its ResourceQuotas.",
    config=Config,
    targets=_targets,
    paths=lambda _: USAGE,
    ignores=uses_no_quota,
    reads=_reads,
    validate=check,
    background=False,
    stage=Stage.QUOTA,
    writes=True,
)
