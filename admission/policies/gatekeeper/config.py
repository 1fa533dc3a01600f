"""Config and SyncSet: the namespaces that are left out, and the kinds in `data.inventory`."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field

from admission.base.errors import PolicyError
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.policies.gatekeeper.descriptor import FAMILY
from admission.policies.gatekeeper.globs import Glob
from admission.rule import Companion

Process = Literal["webhook", "mutation-webhook", "audit", "sync", "*"]


class Synced(NamedTuple):
    api_version: str
    kind: str


class KindSpec(Spec):
    group: str = ""
    version: str = Field(min_length=1)
    kind: str = Field(min_length=1)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")


class Exclusion(Spec):
    excluded_namespaces: tuple[Glob, ...] = ()
    processes: tuple[Process, ...] = ()


class Sync(Spec):
    sync_only: tuple[KindSpec, ...] = ()


class ConfigSpec(Spec):
    match: tuple[Exclusion, ...] = ()
    sync: Sync = Sync()
    # Traces and readiness statistics are about Gatekeeper's own processes.
    validation: Any = None
    readiness: Any = None


class SyncSetSpec(Spec):
    gvks: tuple[KindSpec, ...] = ()


@dataclass(frozen=True, slots=True)
class Config:
    synced: tuple[Synced, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()

    def excluded(self, process: Process) -> tuple[str, ...]:
        entries = (one for one in self.exclusions if process in one.processes or "*" in one.processes)
        return tuple(pattern for one in entries for pattern in one.excluded_namespaces)


def compile_config(document: Document) -> Companion:
    if document.name != "config":
        cause = "Gatekeeper reads only the Config that is named 'config'"
        raise PolicyError(cause, fix="rename it, or leave it out", path=("metadata", "name"))
    spec = parse(ConfigSpec, document.body.get("spec") or {}, "spec")
    warnings = tuple(
        PolicyError("this names no process, so it excludes nothing", fix="add processes", path=path)
        for index, entry in enumerate(spec.match)
        if not entry.processes and (path := ("spec", "match", index))
    )
    return Companion(FAMILY.identify(document), Config(_synced(spec.sync.sync_only), spec.match), warnings)


def compile_sync_set(document: Document) -> Companion:
    spec = parse(SyncSetSpec, document.body.get("spec") or {}, "spec")
    return Companion(FAMILY.identify(document), Config(_synced(spec.gvks)))


def _synced(kinds: tuple[KindSpec, ...]) -> tuple[Synced, ...]:
    return tuple(Synced(one.api_version, one.kind) for one in kinds)
