"""`generate`: objects from data or from clones, alone or in loops."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from admission.base.errors import EvaluationError
from admission.cluster.door import Door
from admission.cluster.queries import Get, ListObjects
from admission.engine.generation.deferred import Behaviour, reads_for
from admission.engine.generation.plan import Plan, Wanted, collection_of, limited, place_in, want
from admission.kube.review import Phase, Review
from admission.policies.kyverno.body import NO_VARIABLES, Body
from admission.policies.kyverno.calls import compile_text, known_part
from admission.policies.kyverno.foreach import Foreach
from admission.policies.kyverno.naming import (
    api_version_of,
    behaviour_for,
    compile_labels,
    own_namespace,
    refuse_uid,
    split_kind,
    with_errors,
)
from admission.policies.kyverno.scope import Scope
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import CloneList, GenerationLoop, Pattern, PolicySpec, RuleSpec
from admission.rule import Outcome, Status, Violation
from admission.values import JsonObject, dig_map

Make: TypeAlias = Callable[[Scope, Door], Iterator[Wanted | Violation | EvaluationError]]
"""A source that is missing is a Violation. Neither that nor an element's error holds up the other objects."""

_NOTHING = Plan(Status.SKIP, note="there is nothing to generate")


def compile_generate(rule: RuleSpec, policy: PolicySpec, site: Site) -> Sequence[Body]:
    spec = rule.generation
    assert spec
    existing = policy.generate_existing or bool(policy.generate_existing_on_policy_update)
    clones = any(one.clone.name or one.clone_list.kinds for one in (spec, *spec.foreach))
    behaviour = Behaviour(
        generates=True,
        existing=existing if spec.generate_existing is None else spec.generate_existing,
        synchronize=spec.synchronize,
        orphan=spec.orphan_downstream_on_policy_delete or clones,
        server_side=policy.use_server_side_apply,
        leaves_former=True,
    )
    if spec.foreach and (spec.kind or spec.data is not None or spec.clone.name or spec.clone_list.kinds):
        raise site.mistake("an object cannot be described beside foreach", "move it into the loop", "foreach")
    makers = [_loop(loop, site.at("foreach", i), behaviour) for i, loop in enumerate(spec.foreach)]
    makers = makers or [_pattern(spec, site, behaviour)]

    def run(review: Review, door: Door, scope: Scope = NO_VARIABLES) -> Outcome:
        missing: dict[Violation, None] = {}
        errors: list[EvaluationError] = []

        def found() -> Iterator[Wanted]:
            for one in (one for make in makers for one in make(scope, door)):
                if isinstance(one, Wanted):
                    yield one
                elif isinstance(one, EvaluationError):
                    errors.append(one)
                else:
                    missing[one] = None

        wanted = limited(found())
        plan = Plan(Status.ERROR if missing else Status.PASS, tuple(missing), wanted=wanted)
        return with_errors(plan if wanted or missing else _NOTHING, errors, review, door)

    return [Body(Phase.VALIDATE, run, later=behaviour_for(behaviour, rule, policy, site))]


def _loop(spec: GenerationLoop, site: Site, behaviour: Behaviour) -> Make:
    foreach = Foreach(spec, site)
    make = _pattern(spec, foreach.site, behaviour)

    def make_each(scope: Scope, door: Door) -> Iterator[Wanted | Violation | EvaluationError]:
        for index, element in enumerate(foreach.elements(scope, door)):
            try:
                if (inner := foreach.enter(scope, door, index, element)) is not None:
                    yield from make(inner, door)
            except EvaluationError as error:
                yield error

    return make_each


def _pattern(spec: Pattern, site: Site, behaviour: Behaviour) -> Make:
    refuse_uid(spec, site)
    given = {"data": spec.data is not None, "clone": spec.clone.name, "cloneList": spec.clone_list.kinds}
    if len(sources := [name for name, value in given.items() if value]) > 1:
        raise site.mistake(f"{' and '.join(sources)} cannot be used together", "keep one")
    if spec.clone.namespace and not spec.clone.name:
        raise site.mistake("the source has no name", "add it", "clone")
    written = own_namespace(spec.namespace, site, "namespace")
    if spec.clone_list.kinds:
        return _clone_list(spec.clone_list, written, site, behaviour)
    for field in ("kind", "name"):
        if not getattr(spec, field):
            raise site.mistake(f"the field {field!r} is missing", "add it")
    api_version = api_version_of(spec.api_version, spec.kind, site)
    site.needs.reads |= reads_for(
        known_part(api_version), known_part(spec.kind), known_part(written), behaviour.verbs
    )
    fields = {"apiVersion": api_version, "kind": spec.kind, "name": spec.name, "namespace": written}
    texts = [compile_text(text, site, field) for field, text in fields.items()]
    source_names = _source_names(spec, api_version, site) if spec.clone.name else None
    data = site.template({} if spec.data is None else spec.data, "data")
    if data.is_constant and type(data.value) is not dict:
        raise site.mistake("the data is not a map", "write the object's fields, as in a manifest", "data")

    def make(scope: Scope, door: Door) -> Iterator[Wanted | Violation]:
        api_version, kind, name, namespace = (text(scope, door) for text in texts)
        source = None
        if source_names is None:
            body = data.render(scope, door)
        else:
            source_namespace, source_name = (text(scope, door) for text in source_names)
            source = collection_of(door, api_version, kind, source_namespace)._replace(name=source_name)
            if (body := door.ask(Get(*source))) is None:
                where = f"{spec.clone.namespace}/{spec.clone.name}".removeprefix("/")
                yield Violation(f"the {spec.kind} {where} to clone does not exist", fix="create it")
                return
        if type(body) is not dict:
            raise EvaluationError("with its variables filled in, the data is not a map")
        yield want(door, _named(body, api_version, kind, name), namespace, source)

    return make


def _source_names(spec: Pattern, api_version: str, site: Site) -> list[Callable[[Scope, Door], str]]:
    """The source's namespace and name."""
    namespace = own_namespace(spec.clone.namespace, site, "clone", "namespace")
    site.needs.reads |= reads_for(
        known_part(api_version), known_part(spec.kind), known_part(namespace), ["get"]
    )
    return [
        compile_text(namespace, site, "clone", "namespace"),
        compile_text(spec.clone.name, site, "clone", "name"),
    ]


def _clone_list(spec: CloneList, written: str, site: Site, behaviour: Behaviour) -> Make:
    namespace, site = compile_text(written, site, "namespace"), site.at("cloneList")
    written_home = own_namespace(spec.namespace, site, "namespace")
    home, selects = compile_text(written_home, site, "namespace"), compile_labels(spec.selector, site)
    kinds = [split_kind(text, site.at("kinds", index)) for index, text in enumerate(spec.kinds)]
    for api_version, kind in kinds:
        site.needs.reads |= reads_for(api_version, kind, known_part(written_home), ["list"])
        site.needs.reads |= reads_for(api_version, kind, known_part(written), behaviour.verbs)

    def make(scope: Scope, door: Door) -> Iterator[Wanted]:
        is_selected = selects(scope, door)
        for api_version, kind in kinds:
            collection = collection_of(door, api_version, kind, home(scope, door))
            for source in filter(is_selected, door.ask(ListObjects(*collection[:3]))):
                yield want(door, source, namespace(scope, door), place_in(collection, source))

    return make


def _named(body: JsonObject, api_version: str, kind: str, name: str) -> JsonObject:
    header = {"apiVersion": api_version, "kind": kind}
    return header | body | header | {"metadata": dig_map(body, "metadata") | {"name": name}}
