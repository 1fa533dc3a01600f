"""The chain editor's forms. The browser posts the steps in the order in which they stand on the page."""

import secrets
from collections.abc import Callable
from functools import cache

import orjson
from django import forms
from django.core.exceptions import BadRequest
from django.http import QueryDict
from pydantic import BaseModel

from admission.base.errors import Invalid, describe
from admission.documents.document import Document
from admission.engine.chain import ChainSpec
from admission.plugins.kit.examples import example_configs
from admission.releases.installed_plugins import catalogue
from admission.values import JsonObject, dig, dig_list, dig_map, format_path, with_value
from portal.ui.store.entries import DraftForm
from portal.ui.store.fields import ValueForm

_schema: Callable[[type[BaseModel]], JsonObject] = cache(lambda model: model.model_json_schema())

_EXAMPLE = {
    "description": "Rules for the teams' namespaces",
    "scope": {"namespaceSelector": {"matchLabels": {"tier": "tenant"}}},
}


def _carried(data: QueryDict, name: str) -> JsonObject:
    """What the page was made from. A stale page then still means what it showed."""
    try:
        if type(value := orjson.loads(data.get(name, ""))) is dict:
            return value
    except orjson.JSONDecodeError:
        pass
    raise BadRequest(f"{name} is not a JSON object")


class StepForm(ValueForm):
    def __init__(self, data: QueryDict | None, step: JsonObject, key: str = "") -> None:
        super().__init__(data, step, key or f"step{secrets.token_hex(4)}")
        self.carried = orjson.dumps(step).decode()
        self.title = str(step.get("plugin") or step.get("policy"))
        self.plugin = catalogue().get(str(step.get("plugin")))
        self.add_strictness("enforce (default)" if "plugin" in step else "as the policy says", is_step=True)
        if self.plugin:
            name = forms.CharField(label="Step name", help_text="Tells two steps of one plugin apart.")
            self.add(("name",), name, step.get("name"))
            example = example_configs().get(self.plugin.name)
            self.add_schema(_schema(self.plugin.config), ("config",), ("apiVersion", "kind"), example)

    @property
    def namespace_modes(self) -> list[tuple[str, str]]:
        return list(self["namespaceModes"].value() or ())

    def config_fields(self) -> list[forms.BoundField]:
        return [self[name] for name, path in self.paths.items() if path[0] == "config"]


class ChainForm(DraftForm):
    name = forms.CharField(max_length=253)

    def __init__(self, data: QueryDict | None, body: JsonObject) -> None:
        if data is not None:
            body = _carried(data, "original")
        super().__init__(data, body)
        self.initial["name"] = dig(body, "metadata", "name")
        self.carried = orjson.dumps(body).decode()
        self.add_schema(_schema(ChainSpec), ("spec",), skip=("steps", "clusters"), example=_EXAMPLE)
        self.add_clusters("spec")
        self.fields["spec.priority"].help_text = "Chains run from the lowest to the highest."
        self.fields[
            "spec.scope"
        ].help_text = (
            "rules, namespaceSelector, objectSelector and matchConditions. Empty means every request."
        )
        if data is None:
            self.steps = [StepForm(None, step) for step in dig_list(body, "spec", "steps")]
        else:
            self.steps = [StepForm(data, _carried(data, f"{k}-original"), k) for k in data.getlist("step")]

    def spec_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.paths]

    def is_valid(self) -> bool:
        return super().is_valid() and all(step.is_valid() for step in self.steps)

    def document(self, stored: Document | None) -> Document:
        """With the comments of the stored one."""
        body, steps = self.value(), [step.value() for step in self.steps]
        if steps != dig_list(body, "spec", "steps") or "spec" not in body:
            body = body | {"spec": dig_map(body, "spec") | {"steps": steps}}
        body = with_value(body, ("metadata", "name"), self.cleaned_data["name"])
        return Document(body, origin=stored.origin, edited=body != stored.body) if stored else Document(body)

    def show(self, invalid: Invalid) -> None:
        """Each mistake at its step."""
        for error in invalid.errors:
            match error.path:
                case ("spec", "steps", int(index), *rest) if index < len(self.steps):
                    text = describe(format_path(tuple(rest)), error.cause, error.fix)
                    self.steps[index].add_error(None, text)
                case _:
                    self.add_error(None, describe(format_path(error.path), error.cause, error.fix))
