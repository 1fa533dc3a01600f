"""`mutate.targets`: the patch goes to existing objects, each of which is the variable `target`."""

from collections.abc import Callable, Iterator

from admission.base.errors import EvaluationError
from admission.base.wildcard import has_wildcard, wildcard_match
from admission.cluster.door import Door
from admission.cluster.queries import Get, ListObjects, Read
from admission.engine.generation.deferred import Behaviour, reads_for
from admission.engine.generation.plan import WHOLE_OBJECT, Edit, Place, collection_of, editing, place_in
from admission.kube import kinds
from admission.kube.review import Phase, Review
from admission.policies.kyverno.body import NO_VARIABLES, Body
from admission.policies.kyverno.calls import compile_text, known_part
from admission.policies.kyverno.context import compile_context
from admission.policies.kyverno.naming import (
    api_version_of,
    behaviour_for,
    compile_labels,
    own_namespace,
    refuse_uid,
    with_errors,
)
from admission.policies.kyverno.scope import Scope, layer
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import MutationTarget, PolicySpec, RuleSpec
from admission.rule import Outcome
from admission.values import JsonObject

Change = Callable[[JsonObject, Scope, Door], JsonObject]


def compile_targets(
    rule: RuleSpec, policy: PolicySpec, site: Site, compile_change: Callable[[Site], Change]
) -> Body:
    spec = rule.mutation
    assert spec
    targets = [_Target(target, site.at("targets", index)) for index, target in enumerate(spec.targets)]
    for name in {name for target in targets for name in target.site.names}:
        site = site.declaring(name)
    change = compile_change(site)

    def run(review: Review, door: Door, scope: Scope = NO_VARIABLES) -> Outcome:
        edits: dict[Place, Edit] = {}
        errors: list[EvaluationError] = []
        for target in targets:
            for place, found in target.each(scope, door):
                current = edits[place].after if place in edits else found
                try:
                    if (inner := target.enter(scope, door, found)) is not None:
                        edits[place] = Edit(place, found, change(current, inner, door), target.subresource)
                except EvaluationError as error:
                    errors.append(EvaluationError(f"{place}: {error}"))
        return with_errors(editing(edits.values()), errors, review, door)

    own = spec.mutate_existing_on_policy_update
    behaviour = Behaviour(False, existing=policy.mutate_existing_on_policy_update if own is None else own)
    return Body(Phase.VALIDATE, run, later=behaviour_for(behaviour, rule, policy, site))


class _Target:
    """`site` knows the variables that the patch has for this target."""

    def __init__(self, spec: MutationTarget, site: Site) -> None:
        refuse_uid(spec, site)
        kind, _, self.subresource = spec.kind.partition("/")
        if self.subresource not in WHOLE_OBJECT:
            raise site.mistake(
                f"the subresource {self.subresource} cannot be changed", "target the object", "kind"
            )
        api_version = api_version_of(spec.api_version, kind, site)
        namespace = own_namespace(spec.namespace, site, "namespace")
        fields = {"apiVersion": api_version, "kind": kind, "namespace": namespace, "name": spec.name}
        self._texts = [compile_text(text, site, field) for field, text in fields.items()]
        self._selects = compile_labels(spec.selector, site)
        self._declare, self.site = compile_context(spec.context, site.declaring("target"))
        written = spec.preconditions
        self._preconditions = self.site.conditions(written, "preconditions") if written else None
        api_version, kind, where = map(known_part, (api_version, kind, namespace or "*"))
        by_name = spec.name and namespace and not has_wildcard(spec.name + namespace)
        site.needs.reads |= reads_for(api_version, kind, where, ["get" if by_name else "list"])
        if not self.subresource:
            site.needs.reads |= reads_for(api_version, kind, where, ["update"])
        elif known := kinds.by_kind(api_version.rpartition("/")[0], kind):
            site.needs.reads.add(
                Read(api_version, f"{known.resource}/{self.subresource}", namespace=where, verb="update")
            )

    def each(self, scope: Scope, door: Door) -> Iterator[tuple[Place, JsonObject]]:
        api_version, kind, namespace, name = (text(scope, door) for text in self._texts)
        collection = collection_of(door, api_version, kind, "" if has_wildcard(namespace) else namespace)
        if name and collection.namespace and not has_wildcard(name):
            found = filter(None, [door.ask(Get(*collection._replace(name=name)))])
        else:
            found = door.ask(ListObjects(*collection[:3]))
        for obj in filter(self._selects(scope, door), found):
            door.deadline.check()
            place = place_in(collection, obj)
            if not wildcard_match(name or "*", place.name):
                continue
            if place.namespace and not wildcard_match(namespace or "*", place.namespace):
                continue
            yield place, obj

    def enter(self, scope: Scope, door: Door, obj: JsonObject) -> Scope | None:
        """The object's scope, or None if the preconditions leave it out."""
        inner: Scope = layer(scope, {"target": obj})
        inner = self._declare(inner, door) if self._declare else inner
        return inner if self._preconditions is None or self._preconditions.holds(inner, door) else None
