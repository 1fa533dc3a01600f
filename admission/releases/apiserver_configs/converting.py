"""Turn an OpenShift master config, or the apiserver's AdmissionConfiguration, into a Chain."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from admission.base.errors import Invalid, PolicyError, suggest
from admission.documents.document import Document
from admission.documents.schema import Spec, parse
from admission.releases.apiserver_configs.files import Files, mistake, part, storable_config
from admission.releases.apiserver_configs.formats import (
    AdmissionConfiguration,
    DefaultAdmissionConfig,
    MasterConfig,
)
from admission.releases.apiserver_configs.presets import (
    IN_THE_APISERVER,
    OFF_BY_DEFAULT,
    PRESETS,
    chain_body,
    plugin_step,
)
from admission.releases.installed_plugins import catalogue, find_plugin
from admission.rule import Stage
from admission.values import JsonObject

Model = TypeVar("Model", bound=Spec)

_ALIASES = {"openshift.io/OriginResourceQuota": "ResourceQuota"}
_NEED_CONFIG = {"ProjectRequestLimit", "RunOnceDuration", "PodNodeConstraints", "ClusterResourceOverride"}
_KINDLESS = {"imagePolicy": "ImagePolicyWebhook", "podNodeSelectorPluginConfig": "PodNodeSelector"}
_ADMISSION_GROUPS = ("apiserver.config.k8s.io", "apiserver.k8s.io")


def is_upstream_config(document: Document) -> bool:
    return _is_master(document) or _is_admission_configuration(document)


@dataclass
class Converted:
    chains: list[Document] = field(default_factory=list)
    errors: list[PolicyError] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def convert(documents: Iterable[Document]) -> Converted:
    """A file that a master config names is a part of that one's chain, and makes none of its own."""
    converter = _Converter()
    for document in sorted(documents, key=_is_master, reverse=True):
        try:
            if _is_master(document):
                converter.master(document)
            elif Path(document.source).resolve() not in converter.files.used:
                converter.alone(document)
        except Invalid as invalid:
            converter.result.errors += invalid.errors
    return converter.result


def _is_master(document: Document) -> bool:
    return document.kind == "MasterConfig" and document.group in ("", "legacy.config.openshift.io")


def _is_admission_configuration(document: Document) -> bool:
    return document.kind == "AdmissionConfiguration" and document.group in _ADMISSION_GROUPS


class _Converter:
    def __init__(self) -> None:
        self.files = Files()
        self.result = Converted()

    def master(self, document: Document) -> None:
        master = _parse(MasterConfig, document)
        order = _order(document, master)
        older = master.kubernetes_master_config.admission_config
        if older.plugin_config or older.plugin_order_override:
            cause, fix = "this second chain is not read", "move its entries to the top-level admissionConfig"
            raise mistake(document, cause, fix, ("kubernetesMasterConfig", "admissionConfig"))
        if files := master.kubernetes_master_config.api_server_arguments.config_files:
            where = ("kubernetesMasterConfig", "apiServerArguments", "admission-control-config-file", 0)
            configs = self._from_file(self.files.named(document, files[0], where), order)
            if master.admission_config.plugin_config:
                self._warn(document, "pluginConfig is ignored, since admission-control-config-file is set")
        else:
            configs = {}
            for name, entry in master.admission_config.plugin_config.items():
                where_ = ("admissionConfig", "pluginConfig", name)
                if not self._is_in(order, name, document) or entry is None:
                    continue
                if entry.configuration is not None:
                    configs[name] = part(document, entry.configuration, *where_, "configuration")
                elif entry.location:
                    configs[name] = self.files.named(document, entry.location, (*where_, "location"))
        fed = master.fed_configs()
        steps = [self._step(name, configs.get(name), fed.get(name, {}), document) for name in order]
        self._add("master-config", document, steps)

    def alone(self, document: Document) -> None:
        """Such a file does not say what is on. It must not switch on what it does not name."""
        known = [*PRESETS["combined"], *(name for name in catalogue() if name not in PRESETS["combined"])]
        order = sorted(known, key=lambda name: name in catalogue() and catalogue()[name].stage is Stage.QUOTA)
        configs = self._from_file(document, order)
        named = {entry["name"] for entry in document.body.get("plugins") or ()}
        steps = [self._step(name, configs.get(name), {}, document) for name in order if name in named]
        self._add("admission-configuration", document, steps)

    def _from_file(self, document: Document, order: list[str]) -> dict[str, Document]:
        if not document.kind and (keys := _KINDLESS.keys() & document.body.keys()):
            return {_KINDLESS[key]: part(document, {key: document.body[key]}) for key in keys}
        if not _is_admission_configuration(document):
            fix = f"give it apiVersion {_ADMISSION_GROUPS[0]}/v1 and that kind"
            raise mistake(document, "the file is no AdmissionConfiguration", fix, ("kind",))
        configs: dict[str, Document] = {}
        seen: set[str] = set()
        for index, entry in enumerate(_parse(AdmissionConfiguration, document).plugins):
            if entry.name in seen or not self._is_in(order, entry.name, document):
                continue
            seen.add(entry.name)
            if entry.configuration is not None:
                configs[entry.name] = part(document, entry.configuration, "plugins", index, "configuration")
            elif entry.path:
                configs[entry.name] = self.files.named(document, entry.path, ("plugins", index, "path"))
        return configs

    def _is_in(self, order: list[str], name: str, document: Document) -> bool:
        if name not in order:
            hint = "" if name in catalogue() else f"; {suggest(name, order)}"
            self._warn(document, f"the config for {name!r} is ignored, as the chain has no such plugin{hint}")
        return name in order

    def _step(self, name: str, config: Document | None, fed: JsonObject, source: Document) -> JsonObject:
        on = config is not None or name not in OFF_BY_DEFAULT
        if config and config.kind == "DefaultAdmissionConfig":
            on, config = not _parse(DefaultAdmissionConfig, config).disable, None
        if config is None and name in _NEED_CONFIG:
            on = False
        body = fed | (storable_config(name, config).body if config else {})
        try:
            if on:
                find_plugin(name).compile(body)
        except Invalid as invalid:
            errors = (error if config else error.below(name) for error in invalid.errors)
            self.result.errors += map((config or source).locate, errors)
        return plugin_step(name, on=on, config=body)

    def _add(self, name: str, source: Document, steps: list[JsonObject]) -> None:
        if self.result.errors:
            return
        on = [step["plugin"] for step in steps if "mode" not in step]
        if twice := [plugin for plugin in on if plugin in IN_THE_APISERVER]:
            self._warn(source, f"the apiserver runs these too, unless told not to: {', '.join(twice)}")
        body = chain_body(name, f"From an imported {source.kind}.", steps)
        self.result.chains.append(Document(body, source.source))

    def _warn(self, document: Document, text: str) -> None:
        self.result.warnings.append(f"{document.source}: {text}")


def _order(document: Document, master: MasterConfig) -> list[str]:
    """Of two places for one plugin, the last counts."""
    names = [_ALIASES.get(name, name) for name in master.admission_config.plugin_order_override]
    for index, name in enumerate(names):
        if name not in catalogue():
            where = ("admissionConfig", "pluginOrderOverride", index)
            raise mistake(document, f"there is no plugin {name!r}", suggest(name, catalogue()), where)
    return list(dict.fromkeys(reversed(names)))[::-1] or list(PRESETS["combined"])


def _parse(model: type[Model], document: Document) -> Model:
    try:
        return parse(model, document.body)
    except Invalid as invalid:
        raise Invalid(map(document.locate, invalid.errors)) from None
