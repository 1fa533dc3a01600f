"""ClusterCleanupPolicy and CleanupPolicy."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from admission.base.errors import Invalid, PolicyError
from admission.cluster.door import Door
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.kube.read_paths import ANYTHING, ReadPaths, as_part, in_objects
from admission.kube.review import Review
from admission.policies.kind_patterns import parse_kind
from admission.policies.kyverno.context import compile_context
from admission.policies.kyverno.global_context import entries_among
from admission.policies.kyverno.global_entry import GlobalEntry
from admission.policies.kyverno.matching import Filters, Matcher
from admission.policies.kyverno.scope import built_in, layer
from admission.policies.kyverno.site import Site, Undeclared
from admission.policies.kyverno.spec import ConditionBlock, ContextEntry, Filter, Selection
from admission.policies.kyverno_cleanup.descriptor import FAMILY
from admission.policies.kyverno_cleanup.policy import ScheduledSpec, deleting_rule, whole_objects
from admission.rule import Program
from admission.values import dig_map

_CREATE = frozenset({"CREATE"})
_VARIABLES = frozenset({"target", "request", "images"})


class Block(Spec):
    any_of: tuple[Filter, ...] = Field((), alias="any")
    all_of: tuple[Filter, ...] = Field((), alias="all")

    def selection(self, site: Site, **changes: None) -> Selection:
        """There is no request, so every operation counts. `changes` are to each filter's `resources`."""
        if self.any_of and self.all_of:
            raise site.mistake("any and all cannot be used together", "keep one")
        key, filters = "all" if self.all_of else "any", []
        for index, one in enumerate(self.any_of or self.all_of):
            if one.names_users:
                cause = "subjects, roles and clusterRoles are not supported: an existing object has no user"
                raise site.mistake(cause, "select by labels", key, index)
            resources = one.resources.model_copy(update={"operations": ("CREATE",), **changes})
            filters.append(one if one.empty else one.model_copy(update={"resources": resources}))
        return Selection.model_validate({key: filters})


class CleanupSpec(ScheduledSpec):
    match: Block
    exclude: Block = Field(default_factory=Block.model_construct)
    context: tuple[ContextEntry, ...] = ()
    conditions: ConditionBlock | None = None


def compile_policy(document: Document) -> Program:
    spec = parse(CleanupSpec, document.body.get("spec"), "spec")
    program = _program(document, spec, None)
    if not any(entry.global_reference for entry in spec.context):
        return program
    return replace(
        program,
        link=lambda companions: _program(document, spec, {e.name: e for e in entries_among(companions)}),
    )


def _program(document: Document, spec: CleanupSpec, entries: Mapping[str, GlobalEntry] | None) -> Program:
    namespace = FAMILY.identify(document).namespace
    site = Site(("spec",), namespace=namespace, global_entries=entries, names=_VARIABLES, deletes=True)
    selection = spec.match.selection(site.at("match"))
    matcher = Matcher(selection, spec.exclude.selection(site.at("exclude")), site)
    # As in Kyverno, a namespaceSelector holds for any Namespace. That is followed only where it spares one.
    spared = Filters(spec.exclude.selection(site.at("exclude"), namespace_selector=None), site.at("exclude"))
    for kind in (kind for one in selection.filters for kind in one.resources.kinds):
        whole_objects(parse_kind(kind), namespace, ("spec", "match"))
    declare, site = compile_context(spec.context, site)
    conditions = site.conditions(spec.conditions, "conditions") if spec.conditions else None
    # With a default after it, a misspelt name would make a condition true for every object.
    if unknown := [one for one in site.needs.warnings if isinstance(one, Undeclared)]:
        raise Invalid(PolicyError(one.cause, fix=one.fix, path=one.path) for one in unknown)
    if spec.conditions and spec.conditions.any_of == []:
        site.warn(
            "this is empty, so nothing is deleted", "add a condition, or remove it", "conditions", "any"
        )
    rest = matcher.rest

    def match(review: Review, door: Door) -> str | None:
        if review.route.is_namespace and spared.miss(review, door) is None:
            return "the policy's exclude block covers this object"
        return rest(review, door) if rest else None

    def unmet(review: Review, door: Door) -> str | None:
        scope = layer(built_in(review), {"target": review.object})
        holds = conditions is None or conditions.holds(declare(scope, door) if declare else scope, door)
        return None if holds else "the conditions are not met"

    targets = (whole_objects(one, namespace, ("spec", "match")) for one in matcher.targets(_CREATE, _CREATE))
    needs, paths = site.needs, _paths(spec, site)
    rule = deleting_rule(spec.deleting, targets, match, unmet, paths, needs.reads, needs.hosts)
    return Program(
        (replace(rule, secrets=frozenset(needs.secrets)),),
        annotations=dig_map(document.body, "metadata", "annotations"),
        warnings=tuple(site.needs.warnings),
    )


def _paths(spec: CleanupSpec, site: Site) -> ReadPaths:
    filters = (one for block in (spec.match, spec.exclude) for one in (*block.any_of, *block.all_of))
    keys = (key for one in filters for key in one.resources.annotations or ())
    found: set[tuple[str, ...]] = {("object", "metadata", "annotations", as_part(key)) for key in keys}
    for path in site.needs.variables:
        if path[:1] == ("target",):
            found.add(("object", *path[1:]))
        elif path[:1] in ((), ("images",), ("request",)) and path != ("request", "namespace"):
            return ANYTHING
    return ReadPaths(frozenset(found)) | in_objects("metadata.labels")
