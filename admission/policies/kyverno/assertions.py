"""Assertion trees: a value with the shape of what it describes, and JMESPath in parentheses."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import orjson

from admission.base.errors import PolicyError
from admission.cluster.door import Door
from admission.languages.jmespath import Evaluator, NotFound, Surroundings, compile_expression
from admission.values import Json, Path

Assertion: TypeAlias = Callable[[Json, Door], Iterator[str]]
"""Yields each way in which a value differs. Raises EvaluationError or Abort."""


def compile_assertion(tree: Json, path: Path, place: str = "") -> Assertion:
    """Raises PolicyError. `path` is the tree's in its file, and `place` that of what it describes."""
    if type(tree) is dict:
        fields = [_field(key, below, (*path, key), place) for key, below in tree.items()]
        return lambda value, door: (found for field in fields for found in field(value, door))
    if type(tree) is list:
        return _items([compile_assertion(t, (*path, i), f"{place}[{i}]") for i, t in enumerate(tree)], place)
    search = _expression(tree, path)

    def equals(value: Json, door: Door) -> Iterator[str]:
        wanted = search(value, door) if search else _unescaped(tree)
        if value != wanted or (type(value) is bool) != (type(wanted) is bool):
            yield f"{place} is {orjson.dumps(value).decode()}, not {orjson.dumps(wanted).decode()}"

    return equals


def _items(items: list[Assertion], place: str) -> Assertion:
    def check(value: Json, door: Door) -> Iterator[str]:
        if type(value) is not list or len(value) != len(items):
            yield f"{place} is not a list of {len(items)}"
            return
        for item, actual in zip(items, value, strict=True):
            yield from item(actual, door)

    return check


def _field(key: str, tree: Json, path: Path, parent: str) -> Assertion:
    """A key that starts with `~.` describes each item of what it names."""
    name, place = key.removeprefix("~."), f"{parent}.{key}".removeprefix(".")
    if name.startswith("~") or "->" in name.rpartition(")")[2]:
        raise PolicyError("bindings are not supported", fix="repeat the expression", path=path)
    search, below = _expression(name, path), compile_assertion(tree, path, place)
    each, name = name != key, _unescaped(name)

    def check(value: Json, door: Door) -> Iterator[str]:
        door.deadline.check()
        if not search and (type(value) is not dict or name not in value):
            yield f"{place} is not set"
            return
        found = search(value, door) if search else value[name]
        if not each:
            yield from below(found, door)
        elif type(found) in (list, dict):
            for item in found.values() if type(found) is dict else found:
                yield from below(item, door)
        else:
            yield f"{place} is neither a list nor a map"

    return check


def _expression(text: Json, path: Path) -> Evaluator | None:
    if type(text) is not str or not (text.startswith("(") and text.endswith(")")):
        return None
    try:
        search = compile_expression(text[1:-1]).search
    except PolicyError as error:
        raise error.below(*path) from None

    def or_null(value: Json, door: Surroundings) -> Json:
        try:
            return search(value, door)
        except NotFound:
            return None

    return or_null


def _unescaped(text: Json) -> Json:
    escaped = type(text) is str and len(text) > 1 and text[0] == text[-1] == "\\"
    return text[1:-1] if escaped else text
