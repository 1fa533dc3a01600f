"""GlobalContextEntry: a list of objects or a call's reply, which rules read by `globalReference`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Self

from pydantic import Field, field_validator, model_validator

from admission.base.duration import parse_duration
from admission.cluster.door import Door
from admission.cluster.queries import ListObjects, Read
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.policies.kyverno.calls import compile_call
from admission.policies.kyverno.descriptor import FAMILY
from admission.policies.kyverno.global_entry import GlobalEntry
from admission.policies.kyverno.site import Site
from admission.policies.kyverno.spec import Call, exactly_one
from admission.policies.kyverno.variables import Search
from admission.rule import Companion
from admission.values import Json


class KubernetesResource(Spec):
    group: str = ""
    version: str = Field(min_length=1)
    resource: str = Field(min_length=1)
    namespace: str = ""


class RepeatedCall(Call):
    refresh_interval: str = "10m"
    retry_limit: int = Field(3, ge=1)

    @field_validator("refresh_interval")
    @classmethod
    def _is_duration(cls, text: str) -> str:
        parse_duration(text)
        return text


class Projection(Spec):
    name: str = Field(min_length=1)
    jmes_path: str = Field(min_length=1)


class EntrySpec(Spec):
    kubernetes_resource: KubernetesResource | None = None
    api_call: RepeatedCall | None = None
    projections: tuple[Projection, ...] = ()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        exactly_one(self, "kubernetes_resource", "api_call")
        return self


def compile_entry(document: Document) -> Companion:
    spec, site = parse(EntrySpec, document.body.get("spec"), "spec"), Site(("spec",), names=frozenset())
    load = _source(spec, site)
    whole = GlobalEntry(document.name, load, frozenset(site.needs.reads), frozenset(site.needs.hosts))
    projections = (
        _projected(
            whole, projection.name, site.search(projection.jmes_path, "projections", index, "jmesPath")
        )
        for index, projection in enumerate(spec.projections)
    )
    return Companion(FAMILY.identify(document), (whole, *projections), tuple(site.needs.warnings))


def entries_among(companions: Iterable[Companion]) -> tuple[GlobalEntry, ...]:
    values = (one.value for one in companions if one.identity.kind == "GlobalContextEntry")
    return tuple(entry for value in values if isinstance(value, tuple) for entry in value)


def _source(spec: EntrySpec, site: Site) -> Callable[[Door], Json]:
    if spec.api_call:
        seconds = parse_duration(spec.api_call.refresh_interval) / 1e9
        call = compile_call(spec.api_call, site.at("apiCall"), seconds, spec.api_call.retry_limit)
        return lambda door: call({}, door)
    listed = spec.kubernetes_resource
    assert listed
    api_version = f"{listed.group}/{listed.version}".removeprefix("/")
    namespace = listed.namespace or "*"
    site.needs.reads.add(Read(api_version, listed.resource, namespace=namespace, verb="list", cached=True))
    query = ListObjects(api_version, listed.resource, listed.namespace)
    return lambda door: door.ask(query)


def _projected(whole: GlobalEntry, name: str, search: Search) -> GlobalEntry:
    return replace(
        whole, name=f"{whole.name}.{name}", load=lambda door: search.search(whole.load(door), {}, door)
    )
