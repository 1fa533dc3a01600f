"""Writes docs/plugins.md from the built-in plugins: `python -m devtools.catalogue`."""

import importlib
import inspect
import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import admission.plugins
from admission.values import JsonObject

PAGE = Path(__file__).resolve().parents[1] / "docs" / "plugins.md"

_INTRO = """# Plugins

<!-- Made by `python -m devtools.catalogue`. Edit the plugin, not this page. -->

A chain's step names a plugin and gives its `config`. To add one, see [Writing a plugin](writing-plugins.md).
"""
_TYPES = {"string": "text", "boolean": "true or false", "integer": "whole number", "object": "map"}


def built_in_modules() -> dict[str, ModuleType]:
    """By plugin name."""
    found = pkgutil.iter_modules(admission.plugins.__path__, "admission.plugins.")
    modules = [importlib.import_module(module.name) for module in found if not module.ispkg]
    return dict(sorted((module.PLUGIN.name, module) for module in modules))


def render() -> str:
    modules = built_in_modules()
    lines = [_INTRO, "| Plugin | Phases | Summary |", "|---|---|---|"]
    for name, module in modules.items():
        anchor = name.lower().replace(".", "").replace("/", "")
        lines.append(_row(f"[{name}](#{anchor})", ", ".join(module.PLUGIN.phases), module.PLUGIN.summary))
    for module in modules.values():
        lines += _section(module)
    return "\n".join(lines) + "\n"


def config_rows(
    schema: JsonObject, root: JsonObject, prefix: str = "", seen: tuple[str, ...] = ()
) -> Iterator[tuple[str, str, str, str]]:
    """Name, type, default and description of every field, at any depth."""
    if (reference := schema.get("$ref")) and reference not in seen:
        yield from config_rows(_resolved(schema, root), root, prefix, (*seen, reference))
    for branch in _branches(schema):
        yield from config_rows(branch, root, prefix, seen)
    for key, suffix in (("items", "[]"), ("additionalProperties", ".KEY")):
        if isinstance(schema.get(key), dict):
            yield from config_rows(schema[key], root, prefix + suffix, seen)
    for name, field in schema.get("properties", {}).items():
        path = f"{prefix}.{name}" if prefix else name
        default = "" if field.get("default") in (None, []) else f"`{json.dumps(field['default'])}`"
        required = name in schema.get("required", ())
        yield (
            f"`{path}`",
            _type(field, root),
            "required" if required else default,
            field.get("description", ""),
        )
        yield from config_rows(field, root, path, seen)


def _section(module: ModuleType) -> Iterator[str]:
    plugin = module.PLUGIN
    # Required fields are unset here, so targets and reads must not depend on them.
    config = plugin.config.model_construct()
    by_operations: dict[str, list[str]] = {}
    for target in plugin.targets(config):
        name = target.resource if target.kind == "*" else target.kind
        name += f".{target.group}" if target.group not in ("", "*") else ""
        name += f"/{target.subresource}" if target.subresource else ""
        by_operations.setdefault(", ".join(sorted(target.operations)), []).append(f"`{name}`")
    matches = "; ".join(f"{operations} of {', '.join(names)}" for operations, names in by_operations.items())
    reads = ", ".join(
        sorted({f"`{read.resource or read.kind}` ({read.verb})" for read in plugin.reads(config)})
    )
    yield f"\n## {plugin.name}\n\n{inspect.getdoc(module)}\n"
    yield f"- Matches by default: {matches or 'nothing'}\n- Reads: {reads or 'only the request'}"
    schema = plugin.config.model_json_schema()
    if rows := list(config_rows(schema, schema)):
        yield "\n| Field | Type | Default | Meaning |\n|---|---|---|---|"
        yield from (_row(*row) for row in rows)


def _type(schema: JsonObject, root: JsonObject) -> str:
    schema = _resolved(schema, root)
    if branches := _branches(schema):
        return " or ".join(dict.fromkeys(_type(branch, root) for branch in branches))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    kind: str = schema.get("type", "anything")
    return f"list of {_type(schema.get('items', {}), root)}" if kind == "array" else _TYPES.get(kind, kind)


def _branches(schema: JsonObject) -> list[JsonObject]:
    return [
        branch for key in ("anyOf", "oneOf") for branch in schema.get(key, ()) if branch.get("type") != "null"
    ]


def _resolved(schema: JsonObject, root: JsonObject) -> JsonObject:
    return dict(root["$defs"][schema["$ref"].rpartition("/")[2]]) if "$ref" in schema else schema


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
