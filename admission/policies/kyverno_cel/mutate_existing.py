"""A MutatingPolicy's changes to existing objects. Its expressions see each as `object`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from admission.base.errors import PolicyError
from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.documents.document import Document
from admission.engine.generation.deferred import Behaviour
from admission.engine.generation.plan import Edit, Place, editing, place_in
from admission.kube import kinds
from admission.kube.manifest_review import manifest_review
from admission.kube.review import Origin, Review
from admission.languages.kubernetes_cel.activation import Activation, Body
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.languages.kubernetes_cel.conditions import guard
from admission.languages.kubernetes_cel.matching import MatchResources
from admission.languages.kubernetes_cel.mutations import compile_mutations
from admission.languages.kubernetes_cel.spec import Mutation
from admission.policies.kyverno_cel.deferred import assemble_later
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.policy import PolicySpec
from admission.rule import Companion, Outcome, Program
from admission.values import JsonObject, Path


def on_targets(
    document: Document, spec: PolicySpec, mutations: Sequence[Mutation], targets: MatchResources
) -> Program:
    """A request that `matchConstraints` covers is a trigger, and is itself left alone."""
    namespace = FAMILY.identify(document).namespace
    collections = list(dict.fromkeys(_collections(targets, namespace, ("spec", "targetMatchConstraints"))))

    def found(activation: Activation) -> Iterator[tuple[Place, JsonObject]]:
        for collection in collections:
            for obj in activation.door.ask(ListObjects(*collection[:3])):
                if _is_target(targets, collection, obj, activation.door):
                    yield place_in(collection, obj), obj

    def compile_body(compiler: Compiler) -> Body:
        mutate = _mutation(compiler, spec, mutations)
        return lambda activation: editing(_edit(mutate, activation, *one) for one in found(activation))

    reads = targets.reads.union(
        Read(one.api_version, one.resource, namespace=namespace or "*", verb=verb)
        for one in collections
        for verb in ("list", "update")
    )
    behaviour = Behaviour(generates=False, existing=True, once=True)
    return assemble_later(document, _unconditional(spec), behaviour, compile_body, lambda _: reads)


def also_on_existing(
    admitting: Program, document: Document, spec: PolicySpec, mutations: Sequence[Mutation]
) -> Program:
    """Adds a rule that gives the objects that exist what `admitting` gives to those in requests."""

    def compile_body(compiler: Compiler) -> Body:
        mutate = _mutation(compiler, spec, mutations)

        def body(activation: Activation) -> Outcome:
            route, obj = activation.review.route, activation.review.subject
            place = place_in(Place(obj["apiVersion"], route.resource, "", ""), obj)
            return editing([_edit(mutate, activation, place, obj)])

        return body

    reads = [
        Read(f"{target.group}/{target.version}".removeprefix("/"), target.resource, verb="update")
        for target in spec.match_constraints.targets
    ]
    behaviour = Behaviour(generates=False, existing=True)
    existing = assemble_later(document, _unconditional(spec), behaviour, compile_body, lambda _: reads)

    def joined(first: Program, second: Program) -> Program:
        (rule,) = second.rules

        def miss(review: Review, door: Door) -> str | None:
            if review.origin is not Origin.GENERATION:
                return "this part of the policy is for the objects that exist when it is published"
            return rule.match(review, door) if rule.match else None

        return replace(first, rules=(*first.rules, replace(rule, match=miss)))

    def linked(companions: Sequence[Companion]) -> Program:
        return joined(*(one.link(companions) if one.link else one for one in (admitting, existing)))

    return replace(joined(admitting, existing), link=linked if admitting.link else None)


def _unconditional(spec: PolicySpec) -> PolicySpec:
    return spec.model_copy(update={"match_conditions": ()})


def _mutation(compiler: Compiler, spec: PolicySpec, mutations: Sequence[Mutation]) -> Body:
    mutate = compile_mutations(compiler, mutations, ("spec", "mutations"))
    return guard(compiler, spec.match_conditions, ("spec", "matchConditions"), mutate)


def _edit(mutate: Body, activation: Activation, place: Place, obj: JsonObject) -> Edit:
    return Edit(place, obj, mutate(activation.on(obj)).object or obj)


def _collections(targets: MatchResources, namespace: str, path: Path) -> Iterator[Place]:
    for target in targets.targets:
        known = kinds.by_resource(target.group, target.resource)
        version = known.version if known and target.version == "*" else target.version
        if "*" in (target.group, version, target.resource) or target.subresource:
            cause = "targets cannot be found by a wildcard or a subresource"
            raise PolicyError(
                cause, fix="name each group, version and resource", path=(*path, "resourceRules")
            )
        yield Place(f"{target.group}/{version}".removeprefix("/"), target.resource, namespace, "")


def _is_target(targets: MatchResources, collection: Place, obj: JsonObject, door: Door) -> bool:
    """A target is in no request, so the rules' operations do not count."""
    group, _, version = collection.api_version.rpartition("/")
    resource = {"group": group, "version": version, "resource": collection.resource}
    operations = {operation for target in targets.targets for operation in target.operations}
    reviews = (manifest_review(obj, operation=operation, resource=resource) for operation in operations)
    return any(targets.miss(review, door) is None for review in reviews)
