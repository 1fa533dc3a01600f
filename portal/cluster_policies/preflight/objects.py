"""Objects that the old engine looks after, and that nobody would once it is off."""

from collections import defaultdict
from collections.abc import Iterator

from admission.base.errors import LookupFailed, describe
from admission.base.wildcard import wildcard_match
from admission.base.wording import count
from admission.cluster.api import ApiError
from admission.engine.generation.deferred import Actor, actors_of
from admission.kube.kinds import ApiResource
from admission.kube.selectors import labels_of
from admission.policies.family import Predecessor
from admission.releases.predecessors import predecessor_of
from admission.values import JsonObject
from portal.cluster_policies.preflight.checklist import Answer
from portal.cluster_policies.preflight.survey import Survey, some_of, title_of
from portal.generation.models import Generator
from portal.store.server_flags import known_exclusions


def generated(survey: Survey) -> Answer:
    """Only rules that synchronize count. What the others made is left alone by either engine."""
    found: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    unlisted = []
    for engine in survey.engines:
        actors = [
            actor
            for actor in actors_of(survey.release).values()
            if actor.behaviour.generates and predecessor_of(actor.policy.group) is engine
        ]
        for served in survey.listable:
            writers = [actor for actor in actors if _creates(actor, served)]
            if not any(actor.behaviour.synchronize for actor in writers):
                continue
            try:
                for obj in survey.objects(served.api_version, served.resource, label=engine.generated_label):
                    if (actor := _maker(obj, writers, engine)) and actor.behaviour.synchronize:
                        found[_why_not_adopted(survey, actor, engine)].add(title_of(obj))
            except LookupFailed as error:
                unlisted.append(f"{served.resource} cannot be listed: {error}")
    obstacles = (
        describe(rule, f"{some_of(titles)} {cause}", fix)
        for (rule, cause, fix), titles in sorted(found.items())
    )
    return Answer(obstacles, some_of(unlisted, 2), is_known=not unlisted)


def _creates(actor: Actor, served: ApiResource) -> bool:
    """A rule that computes what it makes may create any kind."""
    created = [read for read in actor.rule.reads if read.verb == "create"]
    return not created or any(
        (read.api_version == "*" or wildcard_match(read.api_version.rpartition("/")[0], served.group))
        and (wildcard_match(read.kind, served.kind) or wildcard_match(read.resource, served.resource))
        for read in created
    )


def _maker(obj: JsonObject, actors: list[Actor], engine: Predecessor) -> Actor | None:
    """The rule that its labels name or, since rules get renamed, another of that policy."""
    labels = labels_of(obj)
    own = [one for one in actors if (one.policy.namespace, one.policy.name) == engine.generated_for(labels)]
    named = (one for one in own if one.rule.name == engine.generating_rule(labels))
    return next(named, next((one for one in own if one.behaviour.synchronize), None))


def _why_not_adopted(survey: Survey, actor: Actor, engine: Predecessor) -> tuple[str, str, str]:
    """The place, the cause and the fix."""
    rule = f"{actor.step.name}/{actor.rule.name}".rstrip("/")
    accept = (
        "what is not adopted stays, and is neither restored nor deleted; "
        f"to accept that, remove the label {engine.generated_label}"
    )
    if actor.rule.needs_user:
        return (
            rule,
            "cannot be adopted, since the rule reads who asked, and nobody knows that any more",
            accept,
        )
    rows = Generator.objects.filter(
        cluster=survey.context.cluster, policy=actor.policy.full, rule=actor.rule.name
    )
    if rows.filter(owes_adoption=False, work=None).exists():
        return rule, "cannot be adopted, since the rule generates that for no existing trigger", accept
    flag = f"--adopt-{engine.name.lower()}"
    return (
        rule,
        "not yet adopted",
        f"that happens at the cut-over, with {flag}; keep {engine.name} until then",
    )


def expiring(survey: Survey) -> Answer:
    """Objects that ask to be deleted by a label, of kinds or in namespaces where Gatehouse does not act."""
    found, closed, has_listed = list[str](), set[str](), False
    for label in filter(None, (engine.expiry_label for engine in survey.engines)):
        for served in (one for one in survey.listable if one.resource != "events"):
            try:
                labelled = list(survey.objects(served.api_version, served.resource, label=label))
            except ApiError:
                closed.add(served.resource)
                continue
            has_listed = True
            found += _never_deleted(survey, served, labelled, label) if labelled else ()
    note = f"{count(len(closed), 'kind')} could not be listed with this account: {some_of(closed)}."
    # The workers' account never lists every kind, so the note must do for the rest.
    return Answer(found, note if closed else "", is_known=has_listed or not closed)


def _never_deleted(
    survey: Survey, served: ApiResource, labelled: list[JsonObject], label: str
) -> Iterator[str]:
    excluded = known_exclusions(survey.context.cluster).exclusions
    home = "name" if (served.group, served.resource) == ("", "namespaces") else "namespace"
    spared = {title_of(obj) for obj in labelled if obj["metadata"].get(home) in excluded}
    if spared:
        cause = f"the label {label} does not act in an excluded namespace"
        yield describe(some_of(spared), cause, "delete that yourself, or remove the label")
    kind = f"{served.kind}.{served.group}".rstrip(".")
    others = set(map(title_of, labelled)) - spared
    if others and {served.kind, kind}.isdisjoint(survey.expiring_kinds):
        yield describe(some_of(others), f"nothing would act on the label {label}", f"give --ttl-kind {kind}")
