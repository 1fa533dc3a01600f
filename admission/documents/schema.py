"""Typed views of documents and configs, with pydantic's findings turned into place, cause and fix."""

import difflib
import typing
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from admission.base.errors import Invalid, PolicyError, UnknownField, suggest
from admission.values import Json, Path

Model = TypeVar("Model", bound=BaseModel)

_EXPECTED = {
    "string_type": "text",
    "model_type": "a map",
    "dict_type": "a map",
    "list_type": "a list",
    "tuple_type": "a list",
    "frozen_set_type": "a list",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
}
_DECIDE_NOTHING = ("message", "messageExpression", "description", "title", "comment", "background")
_FOUND = {dict: "a map", list: "a list", type(None): "nothing"}


class Spec(BaseModel):
    """The base of every typed document and config: camelCase fields, and no unknown ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if type(data) is not dict or None not in data.values():
            return data
        known = _field_names(cls)
        return {key: value for key, value in data.items() if value is not None or key not in known}


def parse(model: type[Model], data: Json, *path: str | int) -> Model:
    """`data`, which lies at `path` in its document, as a model. Raises Invalid with every mistake."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found = [_explain(model, data, details).below(*path) for details in error.errors()]
    # A list whose only item is wrong is also reported as too short; the item is the mistake.
    parents = {e.path[:length] for e in found for length in range(len(e.path))}
    raise Invalid({str(e): e for e in found if e.path not in parents}.values())


def unknown_field(name: str, known: Iterable[str], path: Path) -> PolicyError:
    """Dispensable only if it looks like a field that decides nothing. Any other might change a verdict."""
    is_harmless = difflib.get_close_matches(name, _DECIDE_NOTHING, cutoff=0.8)
    error = UnknownField if is_harmless else PolicyError
    return error(f"there is no field {name!r}", fix=suggest(name, known), path=path)


def _explain(model: type[BaseModel], data: Json, details: ErrorDetails) -> PolicyError:
    kind, value, location = details["type"], details["input"], details["loc"]
    path = _path_in(data, location)
    if kind == "extra_forbidden":
        name = str(location[-1])
        known = {field for owner in _models_at(model, location[:-1]) for field in _field_names(owner)}
        return unknown_field(name, known - {name}, path)
    if kind == "missing":
        return PolicyError(f"the field {location[-1]!r} is missing", fix="add it", path=path)
    found = _FOUND.get(type(value)) or (str(value).lower() if type(value) is bool else repr(value)[:80])
    if kind in _EXPECTED:
        quote = kind == "string_type" and type(value) in (bool, int, float)
        fix = "put it in quotes" if quote else f"give {_EXPECTED[kind]}"
        return PolicyError(f"{found} is not {_EXPECTED[kind]}", fix=fix, path=path)
    if kind in ("literal_error", "enum"):
        return PolicyError(
            f"{found} is not a valid value", fix=f"use {details['ctx']['expected']}", path=path
        )
    if kind == "too_short" and not value:
        return PolicyError("this is empty", fix="add an item", path=path)
    message = details["msg"].removeprefix("Value error, ")
    return PolicyError(message[:1].lower() + message[1:], path=path)


def _path_in(data: Json, location: Path) -> Path:
    """The parts of pydantic's location that are in the data; the others name a union's branch."""
    path: list[str | int] = []
    for part in location:
        if (type(data) is dict and part in data) or (
            type(data) is list and type(part) is int and part < len(data)
        ):
            data = data[part]  # type: ignore[index]
            path.append(part)
    return tuple(path)


def _field_names(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _models_at(model: type[BaseModel], location: Path) -> list[type[BaseModel]]:
    models = [model]
    for part in location:
        for owner in models:
            owner.model_rebuild()  # until then, a model that nests itself holds only its own name
        fields = [names[str(part)] for names in map(_field_names, models) if part in names]
        models = [inner for annotation in fields for inner in _models_in(annotation)] or models
    return models


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := typing.get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
