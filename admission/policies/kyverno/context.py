"""`context`: named values that a rule declares. None is loaded until an expression reads it."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeAlias

from admission.base.errors import EvaluationError, LookupFailed, suggest
from admission.cluster.door import Door
from admission.cluster.queries import Get, Read
from admission.images.checking import registries_of, secret_names
from admission.images.queries import ImageData
from admission.images.spec import NO_PROVIDERS, RegistryCredentials
from admission.policies.dotted_names import split_name
from admission.policies.kyverno.calls import Absent, compile_call, compile_text, known_part
from admission.policies.kyverno.scope import Loader, Scope, is_given, merged_into, with_entry
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import (
    ConfigMapReference,
    ContextCall,
    ContextEntry,
    GlobalReference,
    ImageRegistry,
    Variable,
)
from admission.values import Json

Declare: TypeAlias = Callable[[Scope, Door], Scope]


def compile_context(entries: Sequence[ContextEntry], site: Site) -> tuple[Declare | None, Site]:
    """The function that adds the entries to a scope, if there are any, and the site that knows them."""
    declared: list[tuple[str, Loader]] = []
    for index, entry in enumerate(entries):
        root, *keys = split_name(entry.name)
        load = _loader(entry, site.at("context", index))
        declared.append((root, _named(root, keys, load, is_lookup=entry.variable is None)))
        site = site.declaring(root)

    def declare(scope: Scope, door: Door) -> Scope:
        for name, load in declared:
            scope = with_entry(scope, name, load, door)
        return scope

    return declare if declared else None, site


def _named(root: str, keys: list[str], load: Loader, is_lookup: bool) -> Loader:
    def named(scope: Scope, door: Door) -> Json:
        if is_lookup and is_given(scope, root):
            return scope[root]
        value = load(scope, door)
        if keys:
            value = merged_into(scope, root, keys, value)
            door.deadline.spend(sys.getsizeof(value))
        return value

    return named


def _loader(entry: ContextEntry, site: Site) -> Loader:
    if entry.variable:
        return _variable(entry.name, entry.variable, site.at("variable"))
    if entry.config_map:
        return _config_map(entry.config_map, site.at("configMap"))
    if entry.api_call:
        return _api_call(entry.api_call, site.at("apiCall"))
    if entry.global_reference:
        return _global_reference(entry.global_reference, site.at("globalReference"))
    assert entry.image_registry
    return _image_registry(entry.image_registry, site.at("imageRegistry"))


def _searched(load: Loader, jmes_path: str, site: Site) -> Loader:
    if not jmes_path:
        return load
    search = site.search(jmes_path, "jmesPath").search
    return lambda scope, door: search(load(scope, door), scope, door)


def _variable(name: str, spec: Variable, site: Site) -> Loader:
    default = site.template(spec.default, "default").render
    if spec.value is not None:
        find = _searched(site.template(spec.value, "value").render, spec.jmes_path, site)
    elif spec.jmes_path:
        find = site.query(spec.jmes_path, "jmesPath").render
    else:
        raise site.mistake("the variable has no value", "give it a value or a jmesPath")

    def load(scope: Scope, door: Door) -> Json:
        try:
            value = find(scope, door)
        except EvaluationError:
            if spec.default is None:
                raise
            value = None
        if value is None and (value := default(scope, door)) is None:
            raise EvaluationError(f"the variable {name!r} is null; give it a default")
        return value

    return load


def _config_map(spec: ConfigMapReference, site: Site) -> Loader:
    written_namespace = spec.namespace or site.namespace or "default"
    name, namespace = (
        compile_text(spec.name, site, "name"),
        compile_text(written_namespace, site, "namespace"),
    )
    site.needs.reads.add(Read("v1", "configmaps", namespace=known_part(written_namespace), cached=True))

    def load(scope: Scope, door: Door) -> Json:
        query = Get("v1", "configmaps", namespace(scope, door) or "default", name(scope, door))
        if (found := door.ask(query)) is None:
            raise Absent(f"there is no ConfigMap {query.name!r} in the namespace {query.namespace!r}")
        return {"data": found.get("data"), "metadata": found.get("metadata")}

    return load


def _api_call(spec: ContextCall, site: Site) -> Loader:
    call = compile_call(spec, site)
    if spec.default is None:
        return _searched(call, spec.jmes_path, site)
    search = site.search(spec.jmes_path or "@", "jmesPath").search
    replaced = (Absent,) if site.deletes else (Absent, LookupFailed)

    def or_default(scope: Scope, door: Door) -> Json:
        try:
            reply = call(scope, door)
        except replaced:
            # The default stands in for the reply or, if the search finds nothing in it, for the result.
            found = search(spec.default, scope, door)
            return spec.default if found is None else found
        return search(reply, scope, door)

    return or_default


def _global_reference(spec: GlobalReference, site: Site) -> Loader:
    entries = site.global_entries or {}
    name = compile_text(spec.name, site, "name")
    reachable = [entry for known, entry in entries.items() if known_part(spec.name) in ("*", known)]
    for entry in reachable:
        site.needs.reads |= entry.reads
        site.needs.hosts |= entry.hosts
    if site.global_entries is not None and not reachable:
        fix = suggest(spec.name, entries) if entries else "import it with the policy"
        site.warn(f"there is no GlobalContextEntry {spec.name!r}", fix, "name")

    def load(scope: Scope, door: Door) -> Json:
        if (wanted := name(scope, door)) not in entries:
            raise LookupFailed(f"there is no GlobalContextEntry {spec.name!r}")
        return entries[wanted].load(door)

    return _searched(load, spec.jmes_path, site)


def _image_registry(spec: ImageRegistry, site: Site) -> Loader:
    reference = compile_text(spec.reference, site, "reference")
    credentials = spec.image_registry_credentials or RegistryCredentials()
    access = credentials.access(site.namespace)
    site.needs.hosts |= registries_of([spec.reference])
    site.needs.secrets |= secret_names(credentials.secrets, site.namespace)
    if credentials.names_a_cloud:
        site.warn(*NO_PROVIDERS, "imageRegistryCredentials", "providers")

    def load(scope: Scope, door: Door) -> Json:
        if (data := door.ask(ImageData(reference(scope, door), access))) is None:
            raise Absent(f"the registry has no image {spec.reference}")
        return data

    return _searched(load, spec.jmes_path, site)
