"""How `generate` and `mutate.targets` name objects other than the request's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from admission.base.errors import Dispensable, EvaluationError, Invalid
from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.door import Door
from admission.documents.schema import parse
from admission.engine.generation.deferred import Behaviour
from admission.engine.generation.plan import Plan
from admission.kube import kinds
from admission.kube.review import Review
from admission.kube.selectors import LabelSelector, labels_of
from admission.policies.kyverno.filters import compile_selector
from admission.policies.kyverno.scope import WITHHELD, Scope, holds_secrets
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import PolicySpec, Reference, RuleSpec
from admission.rule import Outcome, Status, Violation
from admission.values import JsonObject

_ERRORS_SHOWN = 5

Selects = Callable[[JsonObject], bool]


def behaviour_for(behaviour: Behaviour, rule: RuleSpec, policy: PolicySpec, site: Site) -> Behaviour:
    """With what follows from the rule around it. Call once the body is compiled."""
    return replace(
        behaviour,
        chains=not rule.skip_background_requests,
        reads_old=any(path[:2] in (("request",), ("request", "oldObject")) for path in site.needs.variables),
        one_of_several=policy.apply_rules == "One",
    )


def with_errors(outcome: Outcome, errors: Sequence[EvaluationError], review: Review, door: Door) -> Outcome:
    """The errors of single elements or targets, which hold up no other."""
    if not errors:
        return outcome
    texts = (
        [WITHHELD] if holds_secrets(review, door) else list(dict.fromkeys(map(str, errors)))[:_ERRORS_SHOWN]
    )
    plan = outcome if isinstance(outcome, Plan) else Plan(Status.ERROR)
    violations = (*plan.violations, *map(Violation, texts))
    return replace(plan, status=Status.ERROR, violations=violations, note="", may_quote=True)


def refuse_uid(spec: Reference, site: Site) -> None:
    if spec.uid:
        cause = "a rule cannot name an object by its uid, and Kyverno ignores this field"
        raise Dispensable(cause, fix="remove it", path=(*site.path, "uid"))


def api_version_of(written: str, kind: str, site: Site) -> str:
    """For a built-in kind it may be left out. Wildcards in another's are left to the cluster's discovery."""
    if "{{" not in kind and has_wildcard(kind):
        raise site.mistake(f"{kind!r} is not one kind", "name each kind", "kind")
    if written and ("{{" in written or not has_wildcard(written)):
        return written
    for entry in kinds.SERVED:
        if entry.kind == kind and wildcard_match(written or "*", entry.api_version):
            return entry.api_version
    if written:
        return written
    raise site.mistake(f"{kind} is no built-in kind, so its API version is not known", "give the apiVersion")


def split_kind(text: str, site: Site) -> tuple[str, str]:
    """The API version and kind of `[[group/]version/]Kind`."""
    if "{{" in text or has_wildcard(text) or text.count("/") > 2:
        raise site.mistake(f"{text!r} is not a kind", "write one such as v1/Secret or apps/v1/Deployment")
    api_version, _, kind = text.rpartition("/")
    return api_version_of(api_version, kind, site), kind


def own_namespace(written: str, site: Site, *keys: str) -> str:
    """A namespaced policy means its own where it names none. Variables are checked once they are known."""
    if site.namespace and "{{" not in written and written not in ("", site.namespace):
        cause = f"a policy in the namespace {site.namespace!r} may not reach into {written!r}"
        raise site.mistake(cause, "use a ClusterPolicy", *keys)
    return written or site.namespace


def compile_labels(selector: LabelSelector | None, site: Site) -> Callable[[Scope, Door], Selects]:
    """A selector that may hold variables and wildcards."""
    render = site.template(
        selector.model_dump(mode="json", by_alias=True) if selector else {}, "selector"
    ).render

    def selects(scope: Scope, door: Door) -> Selects:
        try:
            test = compile_selector(parse(LabelSelector, render(scope, door)))
        except Invalid as invalid:
            raise EvaluationError(
                f"with its variables filled in, the selector is not valid: {invalid}"
            ) from None
        return lambda obj: test(labels_of(obj))

    return selects
