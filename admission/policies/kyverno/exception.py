"""PolicyException: lifts named rules, or some Pod Security controls in them, for the requests it matches."""

from pydantic import Field

from admission.base.errors import EvaluationError
from admission.base.wildcard import compile_wildcards
from admission.cluster.door import Door
from admission.cluster.queries import BINDINGS
from admission.cluster.roles import roles_of
from admission.documents.document import Document
from admission.documents.identity import Identity
from admission.documents.schema import Spec, parse
from admission.kube.review import Origin, Review
from admission.policies.exception_terms import annotated_terms
from admission.policies.kyverno.descriptor import FAMILY
from admission.policies.kyverno.exception_objects import object_sets
from admission.policies.kyverno.matching import Filters
from admission.policies.kyverno.pod_security import compile_exclusions
from admission.policies.kyverno.read_paths import exception_paths
from admission.policies.kyverno.scope import built_in, with_request
from admission.policies.kyverno.senseless import in_exception
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import ConditionBlock, Exclusion, Selection
from admission.rule import Exemption


class Lifted(Spec):
    policy_name: str = Field(min_length=1)
    """A ClusterPolicy's name, or a Policy's `namespace/name`."""
    rule_names: tuple[str, ...] = Field(min_length=1)


class ExceptionSpec(Spec):
    exceptions: tuple[Lifted, ...] = Field(min_length=1)
    match: Selection
    conditions: ConditionBlock | None = None
    pod_security: tuple[Exclusion, ...] = ()
    background: bool = True


def compile_exception(document: Document) -> Exemption:
    spec, site = parse(ExceptionSpec, document.body.get("spec"), "spec"), Site(("spec",))
    lifts = [(lifted.policy_name, compile_wildcards(lifted.rule_names)) for lifted in spec.exceptions]
    filters = Filters(spec.match, site.at("match"))
    if not filters.filters:
        raise site.mistake("the exception matches nothing", "name the kinds, namespaces or objects", "match")
    conditions = site.conditions(spec.conditions, "conditions") if spec.conditions else None
    needs = site.needs
    with_roles = needs.roles

    def covers(step: str, policy: Identity | None, rule: str) -> bool:
        is_classic = policy is not None and policy.group == "kyverno.io"
        return is_classic and any(name == step and rules(rule) for name, rules in lifts)

    def match(review: Review, door: Door) -> str | None:
        if not spec.background and review.origin is Origin.SCAN:
            return "the exception has `background: false`, so scans leave it out"
        if (why := filters.miss(review, door)) or conditions is None:
            return why
        scope = with_request(built_in(review), roles_of(review, door)) if with_roles else built_in(review)
        try:
            return None if conditions.holds(scope, door) else "the exception's conditions are not met"
        except EvaluationError:
            return "the exception's conditions cannot be evaluated, so the rule applies"

    terms = annotated_terms(document)
    return Exemption(
        FAMILY.identify(document),
        covers,
        match,
        terms.ends,
        terms.reason,
        terms.owner,
        detail=compile_exclusions(spec.pod_security, site.at("podSecurity")) if spec.pod_security else None,
        paths=exception_paths(spec.match, spec.conditions, site),
        reads=frozenset(needs.reads | BINDINGS if with_roles else needs.reads),
        objects=object_sets(spec.match, conditions is not None),
        warnings=(
            *needs.warnings,
            *terms.warnings,
            *in_exception(spec.match, spec.background, spec.pod_security),
        ),
    )
