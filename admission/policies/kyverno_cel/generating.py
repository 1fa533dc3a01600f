"""GeneratingPolicy and NamespacedGeneratingPolicy, with their `generator` library."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from pydantic import Field, model_validator

from admission.base.errors import EvaluationError
from admission.cluster.queries import Get, ListObjects, Read
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.engine.generation.deferred import Behaviour, reads_for
from admission.engine.generation.plan import Place, Plan, Wanted, collection_of, limited, place_in, want
from admission.languages import cel
from admission.languages.cel import Cost, Library, Meter, to_json, tree
from admission.languages.kubernetes_cel.activation import Activation, Body
from admission.languages.kubernetes_cel.compiler import Compiler
from admission.policies.kyverno.spec import exactly_one
from admission.policies.kyverno_cel.deferred import assemble_later
from admission.policies.kyverno_cel.descriptor import FAMILY
from admission.policies.kyverno_cel.libraries import calls_of, resources
from admission.policies.kyverno_cel.policy import LaterEvaluation, Option, PolicySpec
from admission.policies.kyverno_cel.templates import Render, Template
from admission.rule import Outcome, Program, Status
from admission.values import Json, JsonObject, Path, dig

_WANTED = "<wanted>"
_HOME = "<home>"
"""The key of the policy's own namespace, which is empty if it has none."""

_library = Library()
_namespaced_library = Library()


class GeneratingEvaluation(LaterEvaluation):
    synchronize: Option = Option.model_construct()
    generate_existing: Option = Option.model_construct()
    orphan_downstream_on_policy_delete: Option = Option.model_construct()


class Generation(Spec):
    expression: str = ""
    template: Template | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        exactly_one(self, "expression", "template")
        return self

    def compile(self, compiler: Compiler, path: Path) -> Callable[[Activation], object]:
        if self.template:
            return partial(_apply_template, self.template.compile(compiler, (*path, "template", "value")))
        program = compiler.compile(self.expression, (*path, "expression"), bool)
        return lambda activation: activation.run(program)


class GeneratingSpec(PolicySpec):
    generate: tuple[Generation, ...] = Field(min_length=1)
    evaluation: GeneratingEvaluation = Field(default_factory=GeneratingEvaluation.model_construct)
    use_server_side_apply: bool = False


def compile_policy(document: Document) -> Program:
    spec, namespace = (
        parse(GeneratingSpec, document.body.get("spec"), "spec"),
        FAMILY.identify(document).namespace,
    )
    behaviour = Behaviour(
        generates=True,
        existing=spec.evaluation.generate_existing.enabled,
        synchronize=spec.evaluation.synchronize.enabled,
        orphan=spec.evaluation.orphan_downstream_on_policy_delete.enabled,
        server_side=spec.use_server_side_apply,
        chains=not spec.evaluation.skip_background_requests,
    )

    def compile_body(compiler: Compiler) -> Body:
        outer = compiler.environment
        compiler.environment = outer.extend(
            libraries=[_library, *([_namespaced_library] if namespace else [])]
        )
        parts = [
            one.compile(compiler, ("spec", "generate", index)) for index, one in enumerate(spec.generate)
        ]
        compiler.environment = outer
        return partial(_generate, parts, namespace)

    return assemble_later(
        document, spec, behaviour, compile_body, partial(_writes, spec, behaviour, namespace)
    )


def _generate(parts: list[Callable[[Activation], object]], namespace: str, activation: Activation) -> Outcome:
    activation[_WANTED], activation[_HOME] = [], namespace
    for part in parts:
        part(activation)
    if wanted := limited(activation[_WANTED]):
        return Plan(Status.PASS, wanted=wanted)
    return Plan(Status.SKIP, note="there is nothing to generate")


@_library.function(
    "generator.Apply", str, list, returns=bool, variables=True, cost=Cost.OWN, also="generator.apply"
)
def _apply(meter: Meter, activation: Activation, namespace: str, objects: list[Any]) -> bool:
    for item in objects:
        is_list = type(dig(item, "items")) is list and str(dig(item, "kind")).endswith("List")
        for obj in item["items"] if is_list else [item]:
            activation[_WANTED].append(_wanted(meter, activation, namespace, obj))
    return True


@_namespaced_library.function(
    "generator.Apply", list, returns=bool, variables=True, cost=Cost.OWN, also="generator.apply"
)
def _apply_at_home(meter: Meter, activation: Activation, objects: list[Any]) -> bool:
    return _apply(meter, activation, activation.review.namespace, objects)


def _apply_template(render: Render, activation: Activation) -> None:
    meter = Meter.start(activation.door.deadline)
    for obj in render(activation, meter):
        namespace = dig(obj, "metadata", "namespace") or activation[_HOME]
        if type(obj) is not dict or type(namespace) is not str:
            raise EvaluationError("each document of a template must be an object, with text as its namespace")
        _apply(meter, activation, namespace, [obj])


def _wanted(meter: Meter, activation: Activation, namespace: str, obj: Any) -> Wanted:
    meter.charge(100)
    if type(manifest := to_json(obj, meter)) is not dict:
        raise EvaluationError("generator.Apply takes a list of objects")
    return want(activation.door, manifest, namespace, _source_of(activation, obj))


def _source_of(activation: Activation, obj: JsonObject) -> Place | None:
    """An object is a clone if it came from the cluster, and not from the policy's text."""
    door = activation.door
    looked_up = (
        answer is obj or (type(answer) is list and any(item is obj for item in answer))
        for query, answer in door.facts.answers.items()
        if isinstance(query, Get | ListObjects)
    )
    if dig(obj, "metadata", "uid") or any(looked_up):
        return place_in(collection_of(door, str(obj.get("apiVersion")), str(obj.get("kind")), ""), obj)
    return None


def _writes(spec: GeneratingSpec, behaviour: Behaviour, namespace: str, compiler: Compiler) -> Iterator[Read]:
    """The kinds that the policy spells out or, if there are none, the one that it looks up to clone."""
    nodes = (node for program in compiler.programs for node in tree.walk(cel.parse(program.source)))
    literals = [_constants(node) for node in nodes if isinstance(node, tree.MapOf)]
    written = [one for one in literals if {"apiVersion", "kind", "metadata"} <= one.keys()]
    written += (kind for one in spec.generate if one.template for kind in _kinds_in(one.template))
    for one in written:
        yield from reads_for(one["apiVersion"], one["kind"], namespace or "*", behaviour.verbs)
    read = {(r.api_version, r.resource, r.kind) for r in resources.reads(calls_of(compiler), namespace)}
    if not written and len(read) == 1:
        yield from (Read(*one, namespace or "*", verb) for one in read for verb in behaviour.verbs)


def _kinds_in(template: Template) -> Iterator[dict[Json, str]]:
    for manifest in template.documents(()):
        if type(manifest) is dict:
            fields = {name: manifest.get(name) for name in ("apiVersion", "kind")}
            yield {name: "*" if template.is_computed(text) else str(text) for name, text in fields.items()}


def _constants(node: tree.MapOf) -> dict[Json, str]:
    """A map's keys, each with its text, or `*` if that is not written out."""
    return {
        entry.key.value: _text(entry.value) for entry in node.entries if isinstance(entry.key, tree.Literal)
    }


def _text(node: tree.Node) -> str:
    if isinstance(node, tree.Call) and node.function in ("dyn", "string") and len(node.args) == 1:
        return _text(node.args[0])
    return node.value if isinstance(node, tree.Literal) and type(node.value) is str else "*"
