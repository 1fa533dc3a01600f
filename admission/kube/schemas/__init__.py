"""How the fields of Kubernetes' built-in kinds merge.

`python -m devtools.schemas` generates merging.json from a kube-apiserver's OpenAPI. It lists only what
departs from the default, in which a map merges key by key and a list is replaced whole.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import orjson

from admission.kube.kinds import SUCCESSORS
from admission.values import Json, JsonObject


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """The merge rules of one field. For a list, `below` describes the fields of its items."""

    type_name: str = ""
    values_type: str = ""
    atomic: bool = False
    """Server-side apply treats this map, or each item of this list, as one value."""
    list_type: Literal["atomic", "set", "map"] = "atomic"
    keys: Mapping[str, Json] = field(default_factory=dict)
    """What identifies an item in a list of type map: each field, with its default or None."""
    patch_key: str | None = None
    """A strategic merge joins items by this field, or by value if it is "". None: it replaces the list."""

    def below(self, key: str) -> "Shape":
        if self.type_name:
            return _fields(self.type_name).get(key, PLAIN)
        return _shape({"type": self.values_type}) if self.values_type else PLAIN


PLAIN = Shape()
CUSTOM = Shape("core.v1.ConfigMap")
"""Knows of metadata and nothing else, as is true of a ConfigMap."""


def shape_of(obj: JsonObject) -> Shape | None:
    """The rules for an object of a built-in kind, or None for any other."""
    return _roots().get(f"{obj.get('apiVersion')}/{obj.get('kind')}")


@cache
def _table() -> JsonObject:
    table: JsonObject = orjson.loads(Path(__file__).with_name("merging.json").read_bytes())
    return table


@cache
def _roots() -> dict[str, Shape]:
    roots = {kind: Shape(type_name) for kind, type_name in _table()["kinds"].items()}
    for old, new in SUCCESSORS.items():
        roots[f"{old.api_version}/{old.kind}"] = roots[f"{new.api_version}/{new.kind}"]
    return roots


@cache
def _fields(type_name: str) -> dict[str, Shape]:
    return {key: _shape(facts) for key, facts in _table()["types"][type_name]["fields"].items()}


def _shape(facts: JsonObject) -> Shape:
    type_name = facts.get("type", "")
    return Shape(
        type_name=type_name,
        values_type=facts.get("values", ""),
        atomic=facts.get("atomic", bool(type_name) and _table()["types"][type_name]["atomic"]),
        list_type=facts.get("list", "atomic"),
        keys=facts.get("keys", {}),
        patch_key=facts.get("patchKey"),
    )
