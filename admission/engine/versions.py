"""A rule is never shown an object in a version that it did not ask for.

The registration has the apiserver convert. It sends a request once, so where steps need different versions
the rest is done here: a conversion if it is certain, and otherwise an error of the rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from admission.base.errors import Abort, EvaluationError
from admission.base.wildcard import has_wildcard
from admission.cluster.door import Door
from admission.cluster.queries import Discover, Get
from admission.engine.decision import Result
from admission.engine.judging import Judge
from admission.engine.run import Run
from admission.engine.step import Step
from admission.engine.subresources.updates import CRDS
from admission.kube import kinds
from admission.kube.autoscalers import AUTOSCALERS, autoscaler_as
from admission.kube.review import OPERATIONS, Origin, Review, Route
from admission.rule import Evaluate, Outcome, Rule
from admission.targets import Target
from admission.values import Json, JsonObject, dig, dig_list, dig_map, same, without

Convert = Callable[[JsonObject, str], JsonObject]
"""Given an object and the apiVersion that is wanted."""

_UNCONVERTED = "not converted"


def other_versions(rule: Rule, route: Route) -> list[Route]:
    """The routes by which the same object may be reached, and which the rule may be asking for."""
    if all(target.version == "*" for target in rule.targets) and route.resource != "events":
        return []
    if kinds.by_resource(route.group, route.resource):
        family = kinds.family_of(route.group, route.resource)
        found = [(r.group, r.version) for r in kinds.SERVED if kinds.family_of(r.group, r.resource) == family]
    else:
        found = [(route.group, t.version) for t in rule.targets if t.version and not has_wildcard(t.version)]
    routes = (route._replace(group=group, version=version) for group, version in dict.fromkeys(found))
    return [other for other in routes if other != route]


def siblings(step: Step, rule: Rule) -> list[Target]:
    """A policy that names kinds may have a rule for each version, and then none needs another's requests."""
    if not any(target.kind != "*" for target in rule.targets):
        return []
    others = (one for one in step.program.rules if one.phase is rule.phase and one is not rule)
    return [
        target for one in others for target in one.targets if target.kind != "*" and target.version != "*"
    ]


def in_version(inner: Judge, step: Step, rule: Rule, wanted: Sequence[Route]) -> Judge:
    """For a request that the rule covers only in one of the `wanted` versions."""
    is_equivalent = any(target.equivalent for target in rule.targets)
    follows = any(target.follows_versions for target in rule.targets)
    beside = [replace(one, operations=OPERATIONS, subresource="*") for one in siblings(step, rule)]

    def choices(review: Review) -> Sequence[Route]:
        # A manifest meets a rule that names a kind only in that version, as in Kyverno's commands.
        if is_equivalent or (follows and review.origin is not Origin.STAGED):
            return () if any(target.accepts(review.route) for target in beside) else wanted
        asked = dig_map(review.request, "requestResource")
        return [r for r in wanted if (r.group, r.version) == (asked.get("group") or "", asked.get("version"))]

    def judge(run: Run, result: Result, door: Door, evaluate: Evaluate) -> str | None:
        review = run.review
        try:
            route = next((one for one in choices(review) if _is_served(one, run.door)), None)
            if route is None:
                return f"the rule does not cover the version {_api_version(review.route)}"
            convert = _conversion(review, route, run.door)
            converted = _converted(review, route, convert)
        except (EvaluationError, Abort) as error:
            # What the rule leaves out by name or label, or an exception lifts, is no error.
            convert, evaluate = _hollow, partial(_raise, error)
            converted = _converted(review, wanted[0], convert)
        try:
            with run.looking_at(converted):
                why = inner(run, result, door, evaluate)
        finally:
            converted.forget()
        if (changed := result.outcome.object) and review.object and converted.object:
            before, after = (convert(one, _api_version(review.route)) for one in (converted.object, changed))
            result.outcome = replace(result.outcome, object=_with_changes(review.object, before, after))
        return why

    return judge


def _with_changes(sent: Json, before: Json, after: Json) -> Json:
    """There and back may reorder or drop things, so only what the rule has changed is taken."""
    if same(before, after):
        return sent
    if not (type(sent) is type(before) is type(after) is dict):
        return after
    changed = (key for key in after if key not in before or not same(before[key], after[key]))
    return without(sent, *before.keys() - after.keys()) | {
        key: _with_changes(sent[key], before[key], after[key])
        if key in sent and key in before
        else after[key]
        for key in changed
    }


def keeps_its_fields(definition: JsonObject | None) -> bool:
    """Whether a CRD's versions differ in nothing but `apiVersion`."""
    return definition is not None and dig(definition, "spec", "conversion", "strategy") in (None, "None")


def cannot_convert(resource: str, sent: str, wanted: str, origin: Origin = Origin.APISERVER) -> str:
    what = "the manifest" if origin is Origin.STAGED else f"all steps that name a version of {resource}"
    return (
        f"it needs {resource} as {wanted}, and Gatehouse cannot convert them from {sent}; "
        f"write {what} for {wanted if origin is Origin.STAGED else 'the same one'}"
    )


def _is_served(route: Route, door: Door) -> bool:
    if known := kinds.by_resource(route.group, route.resource):
        return door.ask(Discover(_api_version(route), known.kind)) is not None
    if route.subresource == "scale":  # the request does not tell the object's kind
        versions = dig_list(_definition(route, door), "spec", "versions")
        return not versions or any(one["name"] == route.version and one["served"] for one in versions)
    return door.ask(Discover(_api_version(route), route.kind)) is not None


def _conversion(review: Review, wanted: Route, door: Door) -> Convert:
    sent = review.route
    if sent.subresource == "scale":
        return lambda scale, _: scale
    if (sent.group, sent.resource) == AUTOSCALERS:
        return autoscaler_as
    if not kinds.by_resource(sent.group, sent.resource) and keeps_its_fields(_definition(sent, door)):
        return lambda obj, api_version: obj | {"apiVersion": api_version}
    raise EvaluationError(
        cannot_convert(sent.resource, _api_version(sent), _api_version(wanted), review.origin)
    )


def _definition(route: Route, door: Door) -> JsonObject | None:
    found: JsonObject | None = door.ask(Get(*CRDS, "", f"{route.resource}.{route.group}"))
    return found


def _converted(review: Review, route: Route, convert: Convert) -> Review:
    request, version = review.request, {"group": route.group, "version": route.version}
    return review.replace(
        resource=request["resource"] | version,
        kind=request["kind"] | ({} if route.subresource == "scale" else version),
        object=review.object and convert(review.object, _api_version(route)),
        oldObject=review.old_object and convert(review.old_object, _api_version(route)),
    )


def _hollow(obj: JsonObject, api_version: str) -> JsonObject:
    """What all versions share. Text stands for the rest, so that a condition which reads into it fails."""
    shared = {key: value if key in ("kind", "metadata") else _UNCONVERTED for key, value in obj.items()}
    return shared | {"apiVersion": api_version}


def _raise(error: Exception, review: Review, door: Door) -> Outcome:
    raise EvaluationError(str(error))


def _api_version(route: Route) -> str:
    return f"{route.group}/{route.version}".removeprefix("/")
