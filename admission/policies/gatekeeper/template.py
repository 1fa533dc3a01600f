"""ConstraintTemplate: the code that a kind of constraint runs, and the schema of its parameters."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from pydantic import Field

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.policies.gatekeeper.engines import Code
from admission.policies.gatekeeper.names import KIND, TARGET
from admission.policies.gatekeeper.parameters import Schema
from admission.policies.gatekeeper.rego_code import RegoSource, compile_rego
from admission.rule import Companion
from admission.values import Path

_TARGET = ("spec", "targets", 0)
_CRD = ("spec", "crd", "spec")


class EngineCode(Spec):
    engine: str
    source: Any


class TargetSpec(Spec):
    target: str
    rego: str = ""
    libs: tuple[str, ...] = ()
    code: tuple[EngineCode, ...] = ()
    operations: tuple[Literal["*", "CREATE", "UPDATE", "DELETE", "CONNECT"], ...] = ()


class Names(Spec):
    kind: str
    short_names: tuple[str, ...] = ()
    # Early templates have these, and the apiserver drops them.
    list_kind: str = ""
    plural: str = ""
    singular: str = ""


class SchemaSpec(Spec):
    open_api: dict[str, Any] | None = Field(None, alias="openAPIV3Schema")
    legacy_schema: bool | None = None


class CrdSpec(Spec):
    names: Names
    validation: SchemaSpec = SchemaSpec.model_construct()


class Crd(Spec):
    spec: CrdSpec


class TemplateSpec(Spec):
    crd: Crd
    targets: tuple[TargetSpec, ...] = Field(min_length=1)


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    kind: str
    code: Code
    schema: Schema
    operations: frozenset[str]
    """Those that it names. With none, or with `*`, they follow from its code."""
    digest: str


def compile_template(document: Document) -> Companion:
    spec = parse(TemplateSpec, document.body.get("spec"), "spec")
    kind, validation = spec.crd.spec.names.kind, spec.crd.spec.validation
    if not KIND.fullmatch(kind):
        fix = "give at most 63 letters and digits, such as K8sRequiredLabels"
        raise PolicyError(f"{kind[:80]!r} is not a valid kind", fix=fix, path=(*_CRD, "names", "kind"))
    if document.name != kind.lower():
        cause = "a template's name must be its kind in lower case"
        raise PolicyError(cause, fix=f"name it {kind.lower()}", path=("metadata", "name"))
    if len(spec.targets) > 1:
        raise PolicyError("a template has one target", fix="merge them", path=("spec", "targets", 1))
    if (target := spec.targets[0]).target != TARGET:
        cause = f"there is no target {target.target!r}"
        raise PolicyError(cause, fix=f"use {TARGET}", path=(*_TARGET, "target"))
    is_legacy = document.version != "v1" if validation.legacy_schema is None else validation.legacy_schema
    schema = Schema(validation.open_api, (*_CRD, "validation", "openAPIV3Schema"), is_legacy=is_legacy)
    digest = hashlib.sha256(orjson.dumps(document.body["spec"]["targets"], option=orjson.OPT_SORT_KEYS))
    operations = frozenset[str](() if "*" in target.operations else target.operations)
    template = Template(kind, _code_of(target), schema, operations, digest.hexdigest())
    return Companion(FAMILY.identify(document), template)


def _code_of(target: TargetSpec) -> Code:
    """Gatekeeper runs one engine for a template. It prefers CEL, and then the `rego` field to `code`."""
    sources: dict[str, tuple[Any, Path]] = {}
    for index, entry in enumerate(target.code):
        if entry.engine in sources:
            cause = f"the engine {entry.engine} is given twice"
            raise PolicyError(cause, fix="keep one", path=(*_TARGET, "code", index, "engine"))
        sources[entry.engine] = entry.source, (*_TARGET, "code", index, "source")
    if found := sources.get("K8sNativeValidation"):
        # Imported on use: CEL's parser takes time to build.
        from admission.policies.gatekeeper.cel_code import CelSource, compile_cel

        return compile_cel(parse(CelSource, found[0], *found[1]), found[1])
    if target.rego.strip():
        return compile_rego(RegoSource(rego=target.rego, libs=target.libs), _TARGET)
    if found := sources.get("Rego"):
        return compile_rego(parse(RegoSource, found[0], *found[1]), found[1])
    fix = "give rego, or code for the engine Rego or K8sNativeValidation"
    raise PolicyError("the template has no code that can be run", fix=fix, path=_TARGET)
