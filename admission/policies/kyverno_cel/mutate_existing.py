"""A MutatingPolicy's changes to existing objects. Its expressions see each as `object`."""

from collections.abc import Sequence
from dataclasses import replace

from admission.base.errors import Ambiguous
from admission.cluster.door import Door
from admission.cluster.queries import Read
from admission.documents.document import Document
from admission.engine.generation.deferred import Behaviour
from admission.engine.generation.plan import Edit, Place, editing, place_in
from admission.kube.review import Origin, Review
from admission.languages.kubernetes_cel.activation import Activation, Body
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.conditions import guard
from admission.policies.kyverno_cel.deferred import assemble_later
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.mutating_spec import MutatingSpec
from admission.policies.kyverno_cel.target_search import TargetSearch
from admission.rule import Companion, Outcome, Program
from admission.values import JsonObject

_CONDITIONS = ("spec", "matchConditions")


class _JudgedOnTargets(Ambiguous):
    default = (("spec", "evaluation", "skipBackgroundRequests"), True)


def on_targets(document: Document, spec: MutatingSpec) -> Program:
    """A request that `matchConstraints` covers is a trigger, and is itself left alone."""
    judges_trigger = spec.conditions_are_the_triggers
    search = TargetSearch(spec.target_match_constraints, FAMILY.identify(document).namespace)

    def compile_body(compiler: Compiler) -> Body:
        find = search.compile(compiler)
        mutate = _mutation(compiler, spec, with_match_conditions=not judges_trigger)

        def on_each(activation: Activation) -> Outcome:
            return editing(_edit(mutate, activation, *one) for one in find(activation))

        body = guard(compiler, spec.match_conditions, _CONDITIONS, on_each) if judges_trigger else on_each
        # A trigger that is deleted is `object` too, as in Kyverno.
        return lambda activation: activation.on(activation.review.subject).finish(body)

    # Unless the trigger has a say in what is done, one of those that exist does for all.
    depends = bool(spec.target_match_constraints.expression or spec.target_match_conditions)
    behaviour = replace(_behaviour(spec), once=not depends)
    program = assemble_later(
        document,
        _bare(spec),
        behaviour,
        compile_body,
        search.reads,
        object_may_be_old=bool(depends or spec.match_conditions),
    )
    if judges_trigger or not spec.match_conditions:
        return program
    warning = _JudgedOnTargets(
        "these conditions are judged on the trigger in `test`, `apply` and Kyverno 1.19, but on each target "
        "once this is published as it is",
        fix="for the trigger, set evaluation.skipBackgroundRequests; for targets, use targetMatchConditions",
        path=_CONDITIONS,
    )
    return replace(program, warnings=(*program.warnings, warning))


def also_on_existing(admitting: Program, document: Document, spec: MutatingSpec) -> Program:
    """Adds a rule that gives the objects that exist what `admitting` gives to those in requests."""

    def compile_body(compiler: Compiler) -> Body:
        mutate = _mutation(compiler, spec, with_match_conditions=True)

        def body(activation: Activation) -> Outcome:
            route, obj = activation.review.route, activation.review.subject
            place = place_in(Place(obj["apiVersion"], route.resource, "", ""), obj)
            return editing([_edit(mutate, activation, place, obj, "")])

        return body

    reads = [
        Read(f"{target.group}/{target.version}".removeprefix("/"), target.resource, verb="update")
        for target in spec.match_constraints.targets
    ]
    existing = assemble_later(document, _bare(spec), _behaviour(spec), compile_body, lambda _: reads)

    def joined(first: Program, second: Program) -> Program:
        (rule,) = second.rules

        def miss(review: Review, door: Door) -> str | None:
            if review.origin is not Origin.GENERATION:
                return "this part of the policy is for the objects that exist when it is published"
            return rule.match(review, door) if rule.match else None

        return replace(first, rules=(*first.rules, replace(rule, match=miss)))

    def linked(companions: Sequence[Companion]) -> Program:
        return joined(*(one.link(companions) if one.link else one for one in (admitting, existing)))

    return replace(joined(admitting, existing), link=linked if admitting.link or existing.link else None)


def _behaviour(spec: MutatingSpec) -> Behaviour:
    return Behaviour(generates=False, existing=True, chains=not spec.evaluation.skip_background_requests)


def _bare(spec: MutatingSpec) -> MutatingSpec:
    """Without the conditions, which are judged here."""
    return spec.model_copy(update={"match_conditions": ()})


def _mutation(compiler: Compiler, spec: MutatingSpec, *, with_match_conditions: bool) -> Body:
    path = ("spec", "targetMatchConditions")
    mutate = guard(compiler, spec.target_match_conditions, path, spec.compile_mutations(compiler))
    return guard(compiler, spec.match_conditions, _CONDITIONS, mutate) if with_match_conditions else mutate


def _edit(mutate: Body, activation: Activation, place: Place, obj: JsonObject, subresource: str) -> Edit:
    return Edit(place, obj, mutate(activation.on(obj)).object or obj, subresource)
