"""Which paths of a request a rule reads, through its matching, checks and patches."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import cast

from admission.base.errors import PolicyError
from admission.base.wildcard import wildcard_match
from admission.documents.schema import Spec
from admission.kube.pod_security.read_paths import POD_SECURITY_READS
from admission.kube.read_paths import ANY, ITEM, ReadPaths, as_part, selector_paths
from admission.kube.selectors import LabelSelector
from admission.kube.workloads import CONTAINER_LISTS, IMAGE_FIELDS, PULL_SECRETS
from admission.languages.jmespath.read_paths import trace
from admission.languages.json6902 import parse_operations
from admission.languages.json_patch_paths import trace_place
from admission.languages.path_tracing import Source, Tracer, either, request_at
from admission.policies.image_paths import IMAGE_READS, in_pods
from admission.policies.kind_patterns import parse_kind
from admission.policies.kyverno.anchors import Anchor, parse_key
from admission.policies.kyverno.merge import DIRECTIVE
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import (
    Checks,
    ConditionBlock,
    Filter,
    Loop,
    Patches,
    PolicySpec,
    RuleSpec,
    Selection,
    Validation,
)
from admission.policies.kyverno.variable_paths import Variables
from admission.values import Json, Path

_OBJECT = request_at("object")
_LOOP_FIELDS = set(Loop.model_fields)


def rule_paths(rule: RuleSpec, policy: PolicySpec, site: Site) -> ReadPaths:
    """All but what the rule's CEL reads. Call once the rule has compiled."""
    tracer = Tracer()
    _matching(tracer, (*rule.match.filters, *rule.exclude.filters))
    _overrides(tracer, rule, policy)
    variables = _variables(tracer, site, _images(rule, site, IMAGE_READS)).guarded(rule)
    pod = request_at("object", *site.template_path)
    if rule.validation:
        _validation(rule.validation, variables, site, pod)
    if rule.mutation and rule.mutation.targets:
        for target in rule.mutation.targets:
            variables.use_all(target.model_dump(exclude=_LOOP_FIELDS))
            _elsewhere(rule.mutation, variables.guarded(target), "targets")
    elif rule.mutation:
        _patches(rule.mutation, variables, pod)
    if rule.generation:
        _elsewhere(rule.generation, variables)
    if rule.verify_images:
        variables.use_all(rule.verify_images)
        replace(variables, rewrite=site.message_rewrite).use_all(rule.verify_images)
        tracer.use(_images(rule, site, (*IMAGE_READS, PULL_SECRETS)))
        tracer.write(_images(rule, site, IMAGE_FIELDS))
    paths = tracer.paths()
    return paths | _container_names(paths) if rule.validation and _has_pattern(rule.validation) else paths


def _has_pattern(spec: Checks) -> bool:
    return spec.pattern is not None or bool(spec.any_pattern) or any(map(_has_pattern, spec.foreach))


def _container_names(paths: ReadPaths) -> ReadPaths:
    """A pattern's message names the container that fails it."""
    return ReadPaths(
        frozenset(
            (*pattern[: depth + 1], ITEM, "name")
            for pattern in paths.values | paths.present
            for depth, part in enumerate(pattern[:-1])
            if part in CONTAINER_LISTS
        )
    )


def ground_paths(rule: RuleSpec, site: Site, check: Hashable) -> ReadPaths | None:
    """What one reason for a `deny` reads. `check` is a fault's: the place of the `deny`, and the reason."""
    place, ground = cast("tuple[Path, Path]", check)
    if place[-1] != "deny" or rule.validation is None:
        return None
    tracer = Tracer()
    spec: Checks = rule.validation
    loops = [spec := spec.foreach[int(index)] for index in place[place.index("validate") + 2 :: 2]]
    written = spec.deny and spec.deny.conditions
    if isinstance(written, ConditionBlock):
        chosen = [written.any_of[int(ground[1])]] if written.any_of and ground[0] == "any" else []
        written = [*(written.all_of or ()), *chosen]
    # Preconditions say whether the rule applies. Only with no conditions do they say what is wrong.
    unguarded = {"preconditions": None} if written else {}
    # An update cannot slip a quote into an inner variable unseen, as that variable's paths are listed.
    variables = replace(_variables(tracer, site, _images(rule, site, IMAGE_READS)), literals_stay_text=True)
    variables = variables.guarded(rule.model_copy(update=unguarded))
    for loop in loops:
        variables, element = variables.loop(loop.model_copy(update=unguarded))
        if not written:
            tracer.use(element)
    for condition in written or ():
        variables.use_all([condition.key, condition.value])
    return tracer.paths()


def exception_paths(match: Selection, conditions: ConditionBlock | None, site: Site) -> ReadPaths:
    tracer = Tracer()
    _matching(tracer, match.filters)
    _variables(tracer, site, in_pods(IMAGE_READS)).use_all(conditions and conditions.model_dump())
    return tracer.paths()


def _variables(tracer: Tracer, site: Site, images: Source) -> Variables:
    """Only a rule that names `images` reads them, and then it reads them all."""
    if any(path[:1] in ((), ("images",)) for path in site.needs.variables):
        tracer.use(images)
    username = request_at("userInfo", "username")
    names = {"request": request_at(), "serviceAccountName": username, "serviceAccountNamespace": username}
    return Variables(tracer, either(tracer.holding(*pair) for pair in names.items()), site.rewrite)


def _images(rule: RuleSpec, site: Site, fields: tuple[str, ...]) -> Source:
    places = [in_pods(fields, site.template_path)]
    for extractor in (one for listed in rule.image_extractors.values() for one in listed):
        steps = [step.strip() for step in extractor.path.split("/") if step.strip()]
        keys = (extractor.value or steps.pop(), extractor.key)
        places += (request_at("object", *steps, key) for key in keys if key)
    return either(places)


def _matching(tracer: Tracer, filters: Iterable[Filter]) -> None:
    for one in filters:
        resources = one.resources
        if resources.name or resources.names:
            tracer.use(*(request_at("object", "metadata", key) for key in ("name", "generateName")))
        for key in resources.annotations or ():
            tracer.use(request_at("object", "metadata", "annotations", as_part(key)))
        _selector(tracer, resources.selector)
        if one.names_users:
            tracer.use(request_at("userInfo", "username"), request_at("userInfo", "groups"))


def _overrides(tracer: Tracer, rule: RuleSpec, policy: PolicySpec) -> None:
    """For a Namespace, the namespace's labels are the object's own."""
    kinds = (kind for one in rule.match.filters for kind in one.resources.kinds)
    own = rule.validation.failure_action_overrides if rule.validation else ()
    if any(wildcard_match(parse_kind(kind).kind, "Namespace") for kind in kinds):
        for override in (*own, *policy.validation_failure_action_overrides):
            _selector(tracer, override.namespace_selector)


def _selector(tracer: Tracer, selector: LabelSelector | None) -> None:
    if selector:
        tracer.use(*(request_at(*pattern) for pattern in selector_paths(selector).values))


def _validation(spec: Validation, variables: Variables, site: Site, pod: Source) -> None:
    if spec.pod_security:
        variables.tracer.use(in_pods(POD_SECURITY_READS, site.template_path))
    for root, tree in (spec.assertion or {}).items():
        _assertion(variables.tracer, tree, request_at(root, *site.template_path))
    if not spec.cel:
        for inner in (variables, *_checks(spec, variables, pod)):
            replace(inner, rewrite=site.message_rewrite).use_all(spec.message)


def _checks(spec: Checks, variables: Variables, subject: Source) -> Iterator[Variables]:
    """Yields the variables inside each loop, with which the message is worded too."""
    for pattern in spec.any_pattern or (() if spec.pattern is None else (spec.pattern,)):
        _pattern(variables, pattern, subject, (), pattern)
    if spec.deny:
        variables.use_all(spec.deny.model_dump())
    for loop in spec.foreach:
        inner, element = variables.loop(loop)
        yield inner
        # An element that is no map leaves the pattern to the object.
        in_scope = {None: element | subject, True: element, False: subject}[loop.element_scope]
        yield from _checks(loop, inner, in_scope)


def _pattern(variables: Variables, pattern: Json, subject: Source, path: Path, whole: Json) -> None:
    tracer = variables.tracer
    if type(pattern) is dict and pattern:
        for key, below in pattern.items():
            anchor, child = _field(variables, key, subject, (*path, key), whole)
            if anchor is Anchor.NEGATION or below == "*":
                variables.use_all(below)
            else:
                _pattern(variables, below, child, (*path, key), whole)
    elif type(pattern) is list and pattern:
        for index, item in enumerate(pattern):
            _pattern(variables, item, tracer.items(subject), (*path, index), whole)
    else:
        tracer.use(variables.value(pattern, path, whole))
        (tracer.glance if type(pattern) in (dict, list) else tracer.use)(subject)


def _field(
    variables: Variables, key: str, parent: Source, path: Path, whole: Json
) -> tuple[Anchor | None, Source]:
    """A key with a variable in it can turn into any other, with any anchor."""
    if variables.key(key, path, whole) == ANY:
        return None, variables.tracer.use(parent) if key != ANY else variables.tracer.child(parent, ANY)
    anchor, name = parse_key(key)
    return anchor, variables.tracer.child(parent, as_part(name))


def _assertion(tracer: Tracer, tree: Json, subject: Source) -> None:
    if type(tree) is dict:
        for key, below in tree.items():
            name = key.removeprefix("~.")
            if name.startswith("(") and name.endswith(")"):
                found = trace(name[1:-1], subject, tracer)
            else:
                found = tracer.child(subject, ANY if name.startswith("\\") else name)
            _assertion(tracer, below, found if name == key else tracer.child(found, ANY))
    elif type(tree) is list:
        tracer.glance(subject)
        for item in tree:
            _assertion(tracer, item, tracer.items(subject))
    else:
        tracer.use(subject)


def _patches(spec: Patches, variables: Variables, pod: Source) -> None:
    if (patch := spec.patch_strategic_merge) is not None:
        _merge(variables, patch, pod, (), patch)
    if spec.patches_json6902:
        _json_patch(variables, spec.patches_json6902)
    for loop in spec.foreach:
        _patches(loop, variables.loop(loop)[0], pod)


def _merge(variables: Variables, patch: Json, target: Source, path: Path, whole: Json) -> None:
    tracer = variables.tracer
    if type(patch) is dict:
        for key, below in patch.items():
            anchor, child = _field(variables, key, target, (*path, key), whole)
            if anchor in (Anchor.CONDITIONAL, Anchor.GLOBAL):
                _pattern(variables, {key: below}, target, path, whole)
            elif anchor is Anchor.ADD_IF_ABSENT:
                tracer.use(variables.value(below, (*path, key), whole))
            else:
                _merge(variables, below, target if key == DIRECTIVE else child, (*path, key), whole)
    elif type(patch) is list and patch and all(map(_names_an_item, patch)):
        for index, entry in enumerate(patch):
            _merge(variables, entry, tracer.items(target), (*path, index), whole)
        tracer.write(tracer.child(tracer.items(target), "name"))
    else:
        tracer.use(variables.value(patch, path, whole))
        tracer.write(target)
        if _has_condition(patch):
            tracer.use(target)


def _names_an_item(entry: Json) -> bool:
    return type(entry) is dict and any(key == "name" or parse_key(key)[0] for key in entry)


def _has_condition(patch: Json) -> bool:
    if type(patch) is dict:
        return any(parse_key(key)[0] or "{{" in key or _has_condition(below) for key, below in patch.items())
    return type(patch) is list and any(map(_has_condition, patch))


def _json_patch(variables: Variables, text: str) -> None:
    """Variables are filled in before the text is parsed, so one can add any operation."""
    variables.use_all(text)
    try:
        filled = variables.spelt_out(text)
        operations = None if filled is None else parse_operations(filled)
    except PolicyError:
        operations = None
    if operations is None:
        trace_place(variables.tracer, (), is_read=True)
    for operation in operations or ():
        trace_place(variables.tracer, operation.path, is_read=operation.op == "test")
        if operation.op in ("copy", "move"):
            trace_place(variables.tracer, operation.source, is_read=True)


def _elsewhere(spec: Spec, variables: Variables, *left_out: str) -> None:
    """A body that makes or changes other objects reads the request only through its variables."""
    variables.use_all(spec.model_dump(exclude={"foreach", *_LOOP_FIELDS, *left_out}, exclude_defaults=True))
    for loop in getattr(spec, "foreach", ()):
        _elsewhere(loop, variables.loop(loop)[0])
