"""One rule: matching, variables and preconditions around a body."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeAlias

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.cluster.queries import BINDINGS
from admission.cluster.roles import roles_of
from admission.documents.identity import Identity
from admission.documents.schema import Spec
from admission.engine.generation.deferred import deferred
from admission.kube.review import OPERATIONS, Review
from admission.policies.kyverno.body import Body, Run
from admission.policies.kyverno.context import compile_context
from admission.policies.kyverno.existing import allowing_existing
from admission.policies.kyverno.findings import explain_conditions
from admission.policies.kyverno.generate import compile_generate
from admission.policies.kyverno.images import compile_extractors
from admission.policies.kyverno.matching import Matcher
from admission.policies.kyverno.mutate import compile_mutate
from admission.policies.kyverno.read_paths import ground_paths, rule_paths
from admission.policies.kyverno.scope import (
    WITHHELD,
    Scope,
    built_in,
    holds_secrets,
    with_entry,
    with_given,
    with_request,
)
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import PolicySpec, RuleSpec
from admission.policies.kyverno.validate import compile_validate
from admission.rule import Evaluate, Outcome, Rule, skipped
from admission.values import Json

CompileBody: TypeAlias = Callable[[RuleSpec, PolicySpec, Site], Sequence[Body]]


def _verify_images(rule: RuleSpec, policy: PolicySpec, site: Site) -> Sequence[Body]:
    """Few policies have one, and every command would wait for its models."""
    from admission.policies.kyverno.verify_images import compile_verify_images

    return compile_verify_images(rule, policy, site)


BODIES: dict[str, tuple[str, CompileBody]] = {
    "validate": ("validation", compile_validate),
    "mutate": ("mutation", compile_mutate),
    "verifyImages": ("verify_images", _verify_images),
    "generate": ("generation", compile_generate),
}
"""For each field that can be a rule's body, its name in RuleSpec and its compiler."""


def compile_rule(spec: RuleSpec, policy: PolicySpec, site: Site, identity: Identity) -> list[Rule]:
    field = _body_field(spec, site)
    matcher = Matcher(spec.match, spec.exclude, site)
    frame = _Frame(spec, site, identity.name)
    bodies = BODIES[field][1](spec, policy, frame.site.at(field))
    if spec.cel_preconditions and not (spec.validation and spec.validation.cel):
        raise site.mistake("these work only with validate.cel", "use preconditions", "celPreconditions")
    properties = tuple(_fixed_properties(spec, site))
    needs = site.needs
    needs_user = matcher.needs_user or needs.user
    paths = rule_paths(spec, policy, site) | needs.cel_paths
    paths_of = cache(lambda check: ground_paths(spec, site, check) or paths)

    def rule_of(body: Body) -> Rule:
        lenient = (
            partial(allowing_existing, matcher=matcher, paths_of=paths_of) if body.allows_existing else None
        )

        def complete(run: Run) -> Evaluate:
            evaluate = frame.around(run)
            return lenient(evaluate) if lenient and body.enforces else evaluate

        relaxed = body.relaxed
        rule = Rule(
            spec.name,
            body.phase,
            matcher.targets(body.operations, OPERATIONS - {"DELETE"} if body.ignores_delete else OPERATIONS),
            complete(body.run),
            match=matcher.rest,
            ways_to_pass=body.ways_to_pass if frame.is_plain and not spec.preconditions else None,
            mode=body.mode,
            pick_mode=body.pick_mode,
            relaxed=(lambda details: complete(relaxed(details))) if relaxed else None,
            raised=None if body.enforces else lenient,
            message=body.message,
            report_properties=properties,
            paths=paths,
            reads=body.reads.union(needs.reads, BINDINGS if needs.roles else ()),
            stage=body.stage,
            hosts=frozenset(needs.hosts),
            needs_user=needs_user,
            background=policy.background and not needs_user,
        )
        return deferred(rule, identity, body.later) if body.later else rule

    return [rule_of(body) for body in bodies]


def _fixed_properties(spec: RuleSpec, site: Site) -> Iterator[tuple[str, str]]:
    for key, value in spec.report_properties.items():
        if "{{" in key + value:
            cause = "a property with a variable is left out of reports, which store nothing of each request"
            site.warn(cause, "give it a fixed value, or use the message", "reportProperties", key)
        else:
            yield key, value


def _body_field(spec: RuleSpec, site: Site) -> str:
    fields = [field for field, (name, _) in BODIES.items() if not _is_blank(getattr(spec, name))]
    if len(fields) > 1:
        raise site.mistake(f"a rule cannot have both {' and '.join(fields)}", "make one rule of each")
    if not fields:
        raise site.mistake("the rule does nothing", f"give it one of: {', '.join(BODIES)}")
    return fields[0]


def _is_blank(body: Json) -> bool:
    """Exports from older versions of Kyverno hold every body, the unused ones as empty maps."""
    if isinstance(body, Spec):
        return body == type(body)()
    return not any(body.values()) if isinstance(body, dict) else not body


class _Frame:
    """Gives a body its variables, and runs it if the preconditions hold. The body compiles at `site`."""

    def __init__(self, spec: RuleSpec, site: Site, policy_name: str) -> None:
        self._names = (policy_name, spec.name)
        extractors = spec.image_extractors
        self._images = compile_extractors(extractors, site.at("imageExtractors")) if extractors else None
        self._declare, self.site = compile_context(spec.context, site)
        written = spec.preconditions
        self._preconditions = self.site.conditions(written, "preconditions") if written else None

    @property
    def is_plain(self) -> bool:
        """Whether the built-in variables are all that it needs."""
        return not (self.site.needs.roles or self._images or self._declare)

    def around(self, run: Run) -> Evaluate:
        """Call once the body is compiled, when all that the rule reads is known."""
        needs, preconditions = self.site.needs, self._preconditions
        if not (needs.variables or preconditions or self._declare):
            return run
        with_roles, is_plain = needs.roles, self.is_plain

        def evaluate(review: Review, door: Door) -> Outcome:
            try:
                plain = is_plain and not (review.given and review.given(*self._names))
                scope = built_in(review) if plain else self._scope(review, door, with_roles)
                if preconditions and not preconditions.holds(scope, door):
                    why = explain_conditions(preconditions, review, door, scope)
                    return skipped(f"the preconditions are not met: {why}")
                return run(review, door, scope)
            except EvaluationError:
                if not holds_secrets(review, door):
                    raise
                raise EvaluationError(WITHHELD) from None

        return evaluate

    def _scope(self, review: Review, door: Door, with_roles: bool) -> Scope:
        scope = built_in(review)
        if with_roles:
            scope = with_request(scope, roles_of(review, door))
        if find_images := self._images:
            scope = with_entry(scope, "images", lambda _, door: find_images(review, door), door)
        if review.given and (given := review.given(*self._names)):
            scope = with_given(scope, given)
        return self._declare(scope, door) if self._declare else scope
