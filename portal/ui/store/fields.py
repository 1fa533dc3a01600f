"""Form fields made from JSON schemas, which edit a value in place and leave the rest of it alone."""

import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.template.loader import render_to_string
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from admission.base.errors import PolicyError
from admission.documents.yaml import dump_value, load_value
from admission.rule import Mode
from admission.values import Json, JsonObject, dig, dig_map, without
from portal.clusters.models import is_fleet
from portal.store.slips import namespace_slip
from portal.ui.page import PlainForm

Keys = tuple[str, ...]

_CLUSTERS = {"matchLabels": {"env": "prod"}}
_WORD = re.compile(r"CIDRs?|[A-Z]{2,}(?![a-z])|[A-Z]?[a-z0-9]+|[A-Z]")
_SPELLINGS = {word.lower(): word for word in ("API", "CPU", "MCS", "TTL", "UID", "URL")}


def _text_area() -> forms.Textarea:
    return forms.Textarea({"rows": 2, "spellcheck": "false"})


class YamlField(forms.CharField):
    format = "YAML"

    def __init__(self, **options: Any) -> None:
        super().__init__(strip=False, widget=_text_area(), **options)

    def clean(self, value: Any) -> Json:
        try:
            return load_value(super().clean(value))
        except PolicyError as error:
            raise ValidationError(f"line {error.line}: {error}") from None


class LinesField(forms.CharField):
    format = "One on each line"

    def __init__(self, **options: Any) -> None:
        super().__init__(widget=_text_area(), **options)

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


class _ModeRows(forms.Widget):
    use_fieldset = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[tuple[str, str]]:
        rows = zip(data.getlist(f"{name}-namespace"), data.getlist(f"{name}-mode"), strict=False)
        return [(namespace.strip(), mode) for namespace, mode in rows if namespace.strip()]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        context = {"name": name, "rows": [*(value or ()), ("", Mode.WARN)], "modes": list(Mode)}
        return mark_safe(render_to_string("store/namespace_modes.html", context))


class NamespaceModesField(forms.Field):
    widget = _ModeRows

    def clean(self, value: list[tuple[str, str]]) -> dict[str, str]:
        modes = dict(value)
        if len(modes) < len(value):
            raise ValidationError("A namespace is named twice; keep one of its rows.")
        if slips := [str(slip) for slip in map(namespace_slip, modes) if slip]:
            raise ValidationError([f"{capfirst(slip)}" for slip in slips])
        return modes


class ValueForm(PlainForm):
    """Edits `original`. What has no field, or was not changed, stays exactly as it was written."""

    def __init__(self, data: Any, original: JsonObject, prefix: str | None = None) -> None:
        super().__init__(data, prefix=prefix)
        self.original = original
        self.paths: dict[str, Keys] = {}

    def add(self, path: Keys, field: forms.Field, shown: Any) -> None:
        name = ".".join(path)
        field.required, field.initial = False, shown
        self.fields[name], self.paths[name] = field, path

    def add_strictness(self, unset: str, *, is_step: bool = False) -> None:
        """`unset` says what no mode means."""
        original = self.original
        modes = [("", unset), *((mode.value, mode.value) for mode in Mode)]
        self.add(("mode",), forms.ChoiceField(label="Mode", choices=modes), _mode(original.get("mode")))
        hint = "One name in each row, or a pattern such as team-*. In those, this mode counts."
        rows = [(name, _mode(mode)) for name, mode in dig_map(original, "namespaceModes").items()]
        self.add(("namespaceModes",), NamespaceModesField(label="Modes by namespace", help_text=hint), rows)
        if not is_step:
            self.add_clusters()
        hint = "The first that selects a cluster takes the place of the mode there."
        self._add_for_fleet(
            ("clusterModes",), "Modes by cluster", hint, [{"clusters": _CLUSTERS, "mode": "audit"}]
        )
        choices = [("", "default"), ("Fail", "Fail: deny the request"), ("Ignore", "Ignore: allow it")]
        failure = forms.ChoiceField(label="If it cannot decide", choices=choices)
        self.add(("failurePolicy",), failure, original.get("failurePolicy") or "")

    def add_clusters(self, *at: str) -> None:
        hint = "Its `names`, `matchLabels` and `matchExpressions` must all match. Empty means every cluster."
        self._add_for_fleet((*at, "clusters"), "Clusters", hint, _CLUSTERS)

    def _add_for_fleet(self, path: Keys, label: str, hint: str, example: Json) -> None:
        """With one cluster it shows only if it is set."""
        if (value := dig(self.original, *path)) or is_fleet():
            field = YamlField(label=label, help_text=with_code(hint))
            field.widget.attrs |= {"placeholder": _for_example(dump_value(example).strip()), "rows": 5}
            self.add(path, field, dump_value(value) if value else "")

    def add_schema(self, schema: JsonObject, at: Keys = (), skip: Keys = (), example: Json = None) -> None:
        for path, part in _leaves(schema, dig_map(schema, "$defs"), (), skip):
            field, shown = _field(part, dig(self.original, *at, *path))
            field.label = label_of(path)
            field.help_text = with_code(f"{part.get('description', '')} In YAML: `{'.'.join(path)}`.")
            if (sample := dig(example, *path)) is not None and not field.widget.attrs.get("placeholder"):
                text = "\n".join(sample) if isinstance(field, LinesField) else dump_value(sample)
                field.widget.attrs["placeholder"] = _for_example(text.removesuffix("...\n").strip())
            elif isinstance(field, LinesField | YamlField):
                field.widget.attrs["placeholder"] = field.format
            if path[0] in schema.get("required", ()):
                field.label += " (required)"
            self.add((*at, *path), field, shown)

    def value(self) -> JsonObject:
        """Of a valid form."""
        value = self.original
        for name in filter(self._changed, self.paths):
            value = _with(value, self.paths[name], self.cleaned_data[name])
        return value

    def _changed(self, name: str) -> bool:
        field = self.fields[name]
        try:
            return bool(self.cleaned_data[name] != field.clean(field.initial))
        except ValidationError:
            return True


def label_of(path: Keys) -> str:
    """`("defaults", "uidRange")` is "Defaults: UID range"."""
    parts = [
        [w if w[:2].isupper() else _SPELLINGS.get(w.lower(), w.lower()) for w in _WORD.findall(key)]
        for key in path
    ]
    return str(capfirst(": ".join(" ".join(words) for words in parts)))


def with_code(text: str) -> SafeString:
    """Descriptions put code between backticks."""
    return mark_safe(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text.strip())))


def _for_example(text: str) -> str:
    return f"For example:\n{text}" if "\n" in text else f"For example: {text}"


def _mode(written: Json) -> str:
    return "off" if written is False else str(written or "")  # YAML reads a bare `off` as false


def _with(value: JsonObject, path: Keys, new: Json) -> JsonObject:
    """An empty value takes its key away, and any map that this leaves empty."""
    if len(path) > 1:
        new = _with(dig_map(value, path[0]), path[1:], new)
    return without(value, path[0]) if new in (None, "", [], {}) else value | {path[0]: new}


def _resolved(schema: JsonObject, definitions: JsonObject) -> JsonObject:
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    if len(choices) == 1:
        schema = choices[0] | without(schema, "anyOf")
    return {**definitions.get(schema.get("$ref", "").rpartition("/")[2], {}), **schema}


def _leaves(
    schema: JsonObject, definitions: JsonObject, path: Keys, skip: Keys
) -> Iterator[tuple[Keys, JsonObject]]:
    """A map of simple values gets a field for each. Anything deeper is one piece of YAML."""
    for key, written in without(dig_map(schema, "properties"), *skip).items():
        part = _resolved(written, definitions)
        inner = [_resolved(one, definitions) for one in dig_map(part, "properties").values()]
        if inner and all(map(_is_simple, inner)):
            yield from _leaves(part, definitions, (*path, key), ())
        else:
            yield (*path, key), part


def _is_simple(schema: JsonObject) -> bool:
    return schema.get("type") in ("string", "integer", "boolean") or _is_names(schema)


def _is_names(schema: JsonObject) -> bool:
    return schema.get("type") == "array" and dig(schema, "items", "type") == "string"


def _field(schema: JsonObject, value: Json) -> tuple[forms.Field, Any]:
    """The field and what it shows. A value that does not fit a simple field is shown as YAML."""
    kind, default = schema.get("type"), schema.get("default")
    unset = ("", "default" if default is None else f"default: {str(default).lower()}")
    hint = {"placeholder": "" if default is None else default}
    if kind == "boolean" and (value is None or type(value) is bool):
        choices = [unset, ("true", "true"), ("false", "false")]
        field = forms.TypedChoiceField(choices=choices, coerce=load_value)
        return field, "" if value is None else str(value).lower()
    if kind == "string" and "enum" in schema and value in (None, *schema["enum"]):
        return forms.ChoiceField(choices=[unset, *((one, one) for one in schema["enum"])]), value
    if kind == "integer" and (value is None or type(value) is int):
        return forms.IntegerField(
            widget=forms.NumberInput(hint), min_value=-(2**63), max_value=2**63 - 1
        ), value
    if kind == "string" and (value is None or _is_line(value)):
        return forms.CharField(widget=forms.TextInput(hint)), value
    if _is_names(schema) and (value is None or (type(value) is list and all(map(_is_line, value)))):
        return LinesField(), "\n".join(value or ())
    return YamlField(), "" if value is None else dump_value(value)


def _is_line(value: Json) -> bool:
    return type(value) is str and value.splitlines() == [value.strip()]
